package access_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"caudal/internal/access"
)

const azureString = "Endpoint=sb://shop.servicebus.windows.net/;SharedAccessKeyName=till;SharedAccessKey=c2Vj+cmV0/w=="

func TestConnectionStringsAsPeopleWriteThem(t *testing.T) {
	azure := access.ConnectionString{Host: "shop.servicebus.windows.net", KeyName: "till", Key: "c2Vj+cmV0/w=="}
	for text, want := range map[string]access.ConnectionString{
		azureString:                      azure,
		"\uFEFF" + azureString + ";\r\n": azure,
		" sharedaccesskey = c2Vj+cmV0/w== ;; SHAREDACCESSKEYNAME=till ;TransportType=Amqp; endpoint=sb://shop.servicebus.windows.net": azure,
		"HostName=shop.servicebus.windows.net;SharedAccessKeyName=till;SharedAccessKey=c2Vj+cmV0/w==":                                 azure,
		"Endpoint=sb://localhost;SharedAccessKeyName=RootManageSharedAccessKey;SharedAccessKey=SAS_KEY_VALUE;UseDevelopmentEmulator=True;": {
			Host: "localhost", KeyName: "RootManageSharedAccessKey", Key: "SAS_KEY_VALUE", Emulator: true,
		},
		"Endpoint=sb://[::1]:5673/;SharedAccessSignature=SharedAccessSignature sr=a&sig=b%3d&se=1&skn=c;EntityPath=orders;KafkaPort=1;HttpPort=65535": {
			Host: "::1", Port: 5673, Signature: "SharedAccessSignature sr=a&sig=b%3d&se=1&skn=c", EntityPath: "orders", KafkaPort: 1, HTTPPort: 65535,
		},
	} {
		if got, err := access.ParseConnectionString(text); err != nil || got != want {
			t.Errorf("%q gives %#v, %v", text, got, err)
		}
	}
	if got := azure.String(); got != azureString {
		t.Errorf("it is spelt %s", got)
	}
}

func TestABadConnectionStringIsExplainedWithoutItsSecret(t *testing.T) {
	const key = ";SharedAccessKeyName=a;SharedAccessKey=hunter2"
	for text, cause := range map[string]string{
		"":                         "no Endpoint",
		"hunter2":                  "not Key=Value",
		key:                        "no Endpoint",
		"Endpoint=sb://" + key:     "not an address",
		"Endpoint=sb://h:0/" + key: "port",
		"Endpoint=sb://h SharedAccessKey=hunter2":           "not an address",
		"Endpoint=sb://h;SharedAccessKey=hunter2":           "needs SharedAccessKeyName",
		"Endpoint=sb://h;KafkaPort=hunter2" + key:           "KafkaPort",
		"Endpoint=sb://h;HttpPort=65536" + key:              "HttpPort",
		"Endpoint=sb://h;SharedAccessSignature=x" + key:     "both",
		"Endpoint=sb://h" + key + strings.Repeat(";", 8192): "longer than",
	} {
		_, err := access.ParseConnectionString(text)
		if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.80q: %v; want %q", text, err, cause)
		}
	}
}

func TestAConnectionStringReadsBackAsWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		port := rapid.IntRange(0, 65535)
		want := access.ConnectionString{
			Host:       rapid.SampledFrom([]string{"localhost", "10.0.0.10", "::1", "fd00::0", "a.example"}).Draw(t, "host"),
			KeyName:    rapid.StringMatching(`[\w.-]+`).Draw(t, "name"),
			Key:        rapid.StringMatching(`[a-zA-Z0-9+/]+=*`).Draw(t, "key"),
			EntityPath: rapid.StringMatching(`[\w.-]*`).Draw(t, "topic"),
			Emulator:   rapid.Bool().Draw(t, "emulator"),
			Port:       port.Draw(t, "amqp"), KafkaPort: port.Draw(t, "kafka"), HTTPPort: port.Draw(t, "http"),
		}
		if got, err := access.ParseConnectionString(want.String()); err != nil || got != want {
			t.Fatalf("%s gives %#v, %v", want, got, err)
		}
	})
}

func FuzzConnectionString(f *testing.F) {
	f.Add(azureString)
	f.Add("endpoint=[::1]:1;SharedAccessSignature=x;EntityPath=e;UseDevelopmentEmulator=true;KafkaPort=9")
	f.Fuzz(func(t *testing.T, text string) {
		first, err := access.ParseConnectionString(text)
		if err != nil || len(first.String()) > access.MaxCredential {
			return
		}
		if second, err := access.ParseConnectionString(first.String()); err != nil || second != first {
			t.Errorf("%#v reads back as %#v, %v", first, second, err)
		}
	})
}
