package send

import (
	"net/http"
	"testing"

	"caudal/internal/event"
)

func FuzzRequest(f *testing.F) {
	f.Add([]byte(`[{"Body":"aGk=","IsBodyBase64":true,"UserProperties":{"n":1e400,"b":[true]},"BrokerProperties":{"PartitionKey":"k"}},{}]`), `{"MessageId":"1"}`, "-0.5")
	f.Fuzz(func(t *testing.T, body []byte, brokerProperties, property string) {
		header, events := http.Header{"Brokerproperties": {brokerProperties}, "Size": {property}}, 0
		pack := func(e *sent) error {
			events++
			message := new(sections).message(e)
			_, err := new(event.Packer).Pack(&message, nil)
			return err
		}
		if err := readBatch(header, body, pack); err == nil && events == 0 {
			t.Error("a batch without events is taken")
		}
		_ = readSingle(header, body, pack)
	})
}
