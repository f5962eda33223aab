package access

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// MaxCredential is the length of the longest connection string or token.
const MaxCredential = 8 << 10

// ConnectionString is an Event Hubs connection string. A port is 0 where the
// string names none, which stands for the protocol's default.
type ConnectionString struct {
	Host string
	Port int // of the Endpoint, which is AMQP's

	// It holds either KeyName and Key, or Signature, which is a whole SAS token.
	KeyName, Key string
	Signature    string

	EntityPath string // unless empty, the only topic that it opens
	Emulator   bool   // the client must not use TLS

	// These lead the command line to a node whose AMQP port it cannot ask. Their
	// keys are Caudal's own, which the Java SDK refuses. With Emulator they are the plain
	// ports, and otherwise the TLS ones.
	KafkaPort, HTTPPort int
}

// ParseConnectionString reads a connection string, whatever the order, the
// letter case of the keys and the space around the parts. It ignores unknown keys.
func ParseConnectionString(text string) (ConnectionString, error) {
	if len(text) > MaxCredential {
		return ConnectionString{}, fmt.Errorf("the connection string is longer than %d bytes", MaxCredential)
	}
	var cs ConnectionString
	for part := range strings.SplitSeq(strings.TrimPrefix(text, "\uFEFF"), ";") {
		if strings.TrimSpace(part) == "" {
			continue
		}
		key, value, ok := strings.Cut(part, "=")
		if !ok {
			return ConnectionString{}, errors.New("the connection string has a part that is not Key=Value")
		}
		if err := cs.set(strings.ToLower(strings.TrimSpace(key)), strings.TrimSpace(value)); err != nil {
			return ConnectionString{}, err
		}
	}
	switch {
	case cs.Host == "":
		return ConnectionString{}, errors.New("the connection string has no Endpoint, such as Endpoint=sb://localhost/")
	case cs.Signature != "" && cs.Key != "":
		return ConnectionString{}, errors.New("the connection string has both SharedAccessKey and SharedAccessSignature")
	case cs.Signature == "" && (cs.KeyName == "" || cs.Key == ""):
		return ConnectionString{}, errors.New("the connection string needs SharedAccessKeyName and SharedAccessKey, or SharedAccessSignature")
	}
	return cs, nil
}

func (cs *ConnectionString) set(key, value string) (err error) {
	switch key {
	case "endpoint", "hostname":
		return cs.setEndpoint(value)
	case "sharedaccesskeyname":
		cs.KeyName = value
	case "sharedaccesskey":
		cs.Key = value
	case "sharedaccesssignature":
		cs.Signature = value
	case "entitypath":
		cs.EntityPath = value
	case "usedevelopmentemulator":
		cs.Emulator = strings.EqualFold(value, "true")
	case "kafkaport":
		cs.KafkaPort, err = parsePort("KafkaPort", value)
	case "httpport":
		cs.HTTPPort, err = parsePort("HttpPort", value)
	}
	return err
}

func (cs *ConnectionString) setEndpoint(value string) error {
	endpoint, err := parseURI(value)
	if err != nil || !isHost(endpoint.Hostname()) {
		return errors.New("the connection string's Endpoint is not an address such as sb://localhost/")
	}
	cs.Host, cs.Port = endpoint.Hostname(), 0
	if endpoint.Port() != "" {
		cs.Port, err = parsePort("Endpoint's port", endpoint.Port())
	}
	return err
}

func isHost(host string) bool {
	return net.ParseIP(host) != nil || host != "" && !strings.ContainsAny(host, ":%[]")
}

// parseURI also takes a URI without a scheme, as Azure does.
func parseURI(text string) (*url.URL, error) {
	if !strings.Contains(text, "://") {
		text = "sb://" + text
	}
	return url.Parse(text)
}

func parsePort(name, text string) (int, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, fmt.Errorf("the connection string's %s is not a number from 1 to 65535", name)
	}
	return int(port), nil
}

func (cs ConnectionString) endpoint() string {
	host := net.JoinHostPort(cs.Host, strconv.Itoa(cs.Port))
	return "sb://" + strings.TrimSuffix(host, ":0") + "/"
}

// String spells the connection string as Azure does. It includes the secret.
func (cs ConnectionString) String() string {
	text := "Endpoint=" + cs.endpoint()
	add := func(key, value string, present bool) {
		if present {
			text += ";" + key + "=" + value
		}
	}
	add("SharedAccessKeyName", cs.KeyName, cs.KeyName != "")
	add("SharedAccessKey", cs.Key, cs.Key != "")
	add("SharedAccessSignature", cs.Signature, cs.Signature != "")
	add("EntityPath", cs.EntityPath, cs.EntityPath != "")
	add("UseDevelopmentEmulator", "true", cs.Emulator)
	add("KafkaPort", strconv.Itoa(cs.KafkaPort), cs.KafkaPort != 0)
	add("HttpPort", strconv.Itoa(cs.HTTPPort), cs.HTTPPort != 0)
	return text
}

// Token returns a SAS token for all that the connection string opens: the one
// that it holds, or else one that is signed to last until expiry.
func (cs ConnectionString) Token(expiry time.Time) string {
	if cs.Signature != "" {
		return cs.Signature
	}
	return SignSAS(cs.endpoint()+url.PathEscape(cs.EntityPath), cs.KeyName, cs.Key, expiry)
}
