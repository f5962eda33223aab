package access

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/Azure/go-amqp"
	"github.com/coder/websocket"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	saslplain "github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"caudal/internal/access"
	"caudal/internal/node"
)

// client is what one shows and says, on any protocol. It always connects to loopback.
type client struct {
	access.Credential
	certificate *tls.Certificate
	// sni is for TLS. host is HTTP's Host, AMQP's hostname, and on Kafka the name in TLS too.
	sni, host string
	// audience is the host that an AMQP token is put for, and extension the namespace for OAUTHBEARER.
	audience, extension string
	origin              string
}

func (c client) tls() *tls.Config {
	config := &tls.Config{ServerName: cmp.Or(c.sni, "localhost"), InsecureSkipVerify: true}
	if c.certificate != nil {
		config.Certificates = []tls.Certificate{*c.certificate}
	}
	return config
}

func (s *site) web(c client) *http.Client {
	transport := &http.Transport{TLSClientConfig: c.tls()}
	s.t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport}
}

// call returns the status, and the body.
func (s *site) call(over *http.Client, c client, method, path, contentType, body string) (int, string) {
	r := must(http.NewRequestWithContext(s.ctx, method, "https://"+s.Info().Listeners[node.HTTPS]+path, strings.NewReader(body)))
	r.Host = cmp.Or(c.host, r.Host)
	r.Header.Set("Content-Type", contentType)
	switch {
	case c.User != "":
		r.SetBasicAuth(c.User, c.Password)
	case access.IsSAS(c.Token):
		r.Header.Set("Authorization", c.Token)
	case c.Token != "":
		r.Header.Set("Authorization", "Bearer "+c.Token)
	}
	if c.origin != "" {
		r.Header.Set("Origin", c.origin)
	}
	response, err := over.Do(r)
	s.check(err)
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

// ask returns the status and the body as one text. The request is "METHOD PATH" or "METHOD PATH JSON".
func (s *site) ask(c client, request string) string {
	parts := strings.SplitN(request+" ", " ", 3)
	status, body := s.call(s.web(c), c, parts[0], parts[1], "application/json", parts[2])
	return fmt.Sprint(status, " ", body)
}

// kafka returns a request on one connection, for the number of partitions of "orders".
func (s *site) kafka(c client) func() (int, error) {
	c.sni = cmp.Or(c.sni, c.host)
	options := []kgo.Opt{kgo.SeedBrokers(s.Info().Listeners[node.KafkaTLS]), kgo.DialTLSConfig(c.tls()), kgo.RequestRetries(0)}
	switch {
	case access.IsSAS(c.Token):
		options = append(options, kgo.SASL(saslplain.Auth{User: access.ConnectionStringUser, Pass: c.Token}.AsMechanism()))
	case c.Token != "":
		options = append(options, kgo.SASL(oauth.Auth{Token: c.Token, Extensions: map[string]string{"namespace": c.extension}}.AsMechanism()))
	case c.User == access.ConnectionStringUser:
		options = append(options, kgo.SASL(saslplain.Auth{User: c.User, Pass: c.Password}.AsMechanism()))
	case c.User != "":
		options = append(options, kgo.SASL(scram.Auth{User: c.User, Pass: c.Password}.AsSha256Mechanism()))
	}
	connection := must(kgo.NewClient(options...))
	s.t.Cleanup(connection.Close)
	return func() (int, error) {
		reply, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: new("orders")}}}).RequestWith(s.ctx, connection.SeedBrokers()[0])
		if err != nil {
			return 0, err
		}
		return len(reply.Topics[0].Partitions), kerr.ErrorForCode(reply.Topics[0].ErrorCode)
	}
}

// hubs is an AMQP connection.
type hubs struct {
	*amqp.Session
	ctx context.Context
}

// amqp logs in with PLAIN or puts the client's token, over TLS or a WebSocket.
func (s *site) amqp(c client, overWebSocket bool) (*hubs, error) {
	var stream net.Conn
	options := &amqp.ConnOptions{HostName: c.host, SASLType: amqp.SASLTypeAnonymous()}
	if overWebSocket {
		dial := &websocket.DialOptions{HTTPClient: s.web(c), Host: c.host, Subprotocols: []string{"amqp"}, HTTPHeader: http.Header{}}
		if options.HostName = ""; c.origin != "" {
			dial.HTTPHeader.Set("Origin", c.origin)
		}
		ws, _, err := websocket.Dial(s.ctx, "wss://"+s.Info().Listeners[node.HTTPS]+"/$servicebus/websocket", dial) //nolint:bodyclose // the library closes it
		s.check(err)
		stream = websocket.NetConn(s.ctx, ws, websocket.MessageBinary)
	} else {
		stream = must(tls.Dial("tcp", s.Info().Listeners[node.AMQPTLS], c.tls()))
	}
	s.t.Cleanup(func() { stream.Close() })
	if c.User != "" {
		options.SASLType = amqp.SASLTypePlain(c.User, c.Password)
	} else if c.certificate != nil {
		options.SASLType = amqp.SASLTypeExternal("")
	}
	connection, err := amqp.NewConn(s.ctx, stream, options)
	if err != nil {
		return nil, err
	}
	h := &hubs{ctx: s.ctx}
	if h.Session, err = connection.NewSession(s.ctx, nil); err == nil && c.Token != "" {
		err = h.put(cmp.Or(c.audience, "localhost")+"/orders", c.Token)
	}
	return h, err
}

func (h *hubs) request(node string, properties map[string]any, body any) (any, error) {
	replies, err := h.NewReceiver(h.ctx, node, &amqp.ReceiverOptions{TargetAddress: "replies"})
	if err != nil {
		return nil, err
	}
	defer replies.Close(h.ctx)
	err = h.send(node, &amqp.Message{Properties: &amqp.MessageProperties{ReplyTo: new("replies")}, ApplicationProperties: properties, Value: body})
	if err != nil {
		return nil, err
	}
	reply := must(replies.Receive(h.ctx, nil))
	if outcome := reply.ApplicationProperties; outcome["status-code"] != int32(http.StatusOK) {
		return nil, fmt.Errorf("%v: %v", outcome["error-condition"], outcome["status-description"])
	}
	return reply.Value, nil
}

func (h *hubs) put(audience, token string) error {
	_, err := h.request("$cbs", map[string]any{"operation": "put-token", "type": "jwt", "name": "amqp://" + audience}, token)
	return err
}

func (h *hubs) send(address string, m *amqp.Message) error {
	sender, err := h.NewSender(h.ctx, address, nil)
	if err != nil {
		return err
	}
	return sender.Send(h.ctx, m, nil)
}

func (h *hubs) read(kind string) (any, error) {
	return h.request("$management", map[string]any{"operation": "READ", "type": kind, "name": "orders", "partition": "0"}, "")
}

func (h *hubs) partitions() (int, error) {
	hub, err := h.read("com.microsoft:eventhub")
	if err != nil {
		return 0, err
	}
	return int(hub.(map[string]any)["partition_count"].(int32)), nil
}

const refused = "(refused)"

// reaches says where a client gets over each protocol: to a namespace, or refused.
func (s *site) reaches(c client, protocol string) string {
	var partitions int
	var err error
	switch protocol {
	case "kafka":
		partitions, err = s.kafka(c)()
	case "amqp", "websocket":
		var h *hubs
		if h, err = s.amqp(c, protocol == "websocket"); err == nil {
			partitions, err = h.partitions()
		}
	default:
		var list []any
		status, body, _ := strings.Cut(s.ask(c, "GET /bridge/topics/orders/partitions"), " ")
		if status == "401" || status == "403" {
			return refused
		}
		s.check(json.Unmarshal([]byte(body), &list))
		partitions = len(list)
	}
	if err != nil {
		s.t.Logf("%s: %v", protocol, err)
		return refused
	}
	return namespaces[partitions]
}

// expectIn tries the protocols, or all four.
func (s *site) expectIn(want, what string, c client, protocols ...string) {
	s.t.Helper()
	if protocols == nil {
		protocols = []string{"kafka", "amqp", "websocket", "http"}
	}
	for _, protocol := range protocols {
		s.expect(what+" over "+protocol, s.reaches(c, protocol), want)
	}
}
