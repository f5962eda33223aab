package amqp_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/coder/websocket"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/node"
	"caudal/internal/storage/vfs"
)

const unauthorized = "amqp:unauthorized-access"

func TestTokensOpenOnlyWhatTheyCover(t *testing.T) {
	s := start(t, func(c *node.Config) { c.Hubs = append(c.Hubs, node.Hub{Name: "orders2", Partitions: 1}) })
	must(s.Cluster().CreateTopic(s.ctx, cluster.NewTopic{Namespace: cluster.DefaultNamespace, Name: "Orders", Partitions: 1}, false))
	signed := func(rule *cluster.Rule) string {
		return access.SignSAS("sb://localhost/", rule.Name, rule.Keys[cluster.SecondaryKey], time.Now().Add(time.Hour))
	}
	const partition, publisher = "orders/Partitions/0", "orders/Publishers/till"
	for name, c := range map[string]struct {
		token, audience string
		status          int32
		opens, shuts    []string
	}{
		"namespace":       {s.token("", time.Hour), "", 200, []string{"orders", "ORDERS2", reader}, nil},
		"a narrow use":    {s.token("", time.Hour), partition, 200, []string{partition}, []string{"orders", reader}},
		"hub":             {s.token("orders", time.Hour), "orders", 200, []string{partition, publisher, reader}, []string{"orders2", "Orders"}},
		"in lower case":   {s.token(strings.ToLower(reader), time.Hour), reader, 200, []string{reader}, []string{partition, "orders/ConsumerGroups/billing/Partitions/0"}},
		"publisher":       {s.token(publisher, time.Hour), publisher, 200, []string{publisher}, []string{"orders", publisher + "2"}},
		"send right":      {signed(s.rule("sender", cluster.Send)), "orders", 200, []string{"orders"}, []string{reader}},
		"listen right":    {signed(s.rule("listener", cluster.Listen)), "orders", 200, []string{reader}, []string{"orders"}},
		"a wider claim":   {s.token(partition, time.Hour), "orders", 401, nil, []string{"orders", partition}},
		"another hub":     {s.token("orders", time.Hour), "orders2", 401, nil, []string{"orders2"}},
		"a missing hub":   {s.token("", time.Hour), "missing", 200, nil, []string{"orders"}},
		"expired":         {s.token("orders", -time.Second), "orders", 401, nil, []string{"orders"}},
		"forged":          {strings.Replace(s.token("orders2", time.Hour), "orders2", "orders", 1), "orders", 401, nil, []string{"orders"}},
		"a JWT":           {"eyJhbGciOiJub25lIn0.e30.", "orders", 401, nil, []string{"orders"}},
		"the emulator's ": {access.SignSAS("sb://localhost/", cluster.RootRule, access.EmulatorKey, time.Now().Add(time.Hour)), "orders", 401, nil, []string{"orders"}},
	} {
		client := s.stranger()
		if got := client.put(c.audience, c.token); got != c.status {
			t.Errorf("%s: status %d, want %d", name, got, c.status)
		}
		attach := func(address string) (err error) {
			if strings.Contains(address, "ConsumerGroups") {
				_, err = client.receiver(address, nil)
			} else {
				_, err = client.sender(address, nil)
			}
			return err
		}
		for _, address := range c.opens {
			if err := attach(address); err != nil {
				t.Errorf("%s: %s: %v", name, address, err)
			}
		}
		for _, address := range c.shuts {
			if err := attach(address); conditionOf(err) != unauthorized {
				t.Errorf("%s: %s: %v", name, address, err)
			}
		}
	}

	s.refused(s.stranger().send("orders", text("")), unauthorized)
	read := map[string]any{"operation": "READ", "type": "com.microsoft:eventhub", "name": "orders"}
	if got := s.stranger().ask("$management", read, nil).ApplicationProperties["status-code"]; got != int32(401) {
		t.Errorf("$management without a token: %v", got)
	}
	if _, err := amqp.Dial(s.ctx, "amqp://"+s.Info().Listeners[node.AMQP], &amqp.ConnOptions{SASLType: amqp.SASLTypePlain(s.key.KeyName, "guess")}); err == nil {
		t.Error("SASL PLAIN took a wrong key")
	}
	s.check(s.dial(amqp.ConnOptions{SASLType: amqp.SASLTypePlain("$ConnectionString", s.key.String())}).send("orders", text("")))
}

func TestExpiryReachesOpenLinksUnlessRenewed(t *testing.T) {
	t.Parallel()
	s := start(t)
	renewed, lapsed, short := s.stranger(), s.stranger(), s.token("orders", 5*time.Second)
	renewed.put("orders", short)
	lapsed.put("orders", short)
	sender, receiver := must(renewed.sender("orders/Partitions/0", nil)), must(renewed.receiver(reader, nil))
	oldSender, oldReceiver := must(lapsed.sender("orders", nil)), must(lapsed.receiver("orders/ConsumerGroups/$Default/Partitions/1", nil))
	s.check(sender.Send(s.ctx, text("before"), nil))
	renewed.expect(receiver, "before")
	renewed.put("orders", s.token("orders", time.Hour))

	s.refused(lapsed.endOf(oldReceiver), unauthorized)
	s.refused(oldSender.Send(s.ctx, text("lost"), nil), unauthorized)
	s.check(sender.Send(s.ctx, text("after"), nil))
	renewed.expect(receiver, "after")
}

func TestALinkIsAnsweredBeforeItIsDetached(t *testing.T) {
	t.Parallel()
	s := start(t)
	c := s.stranger()
	c.put("orders", s.token("orders", 5*time.Second))
	sender, receiver := must(c.sender("orders/Partitions/1", nil)), must(c.receiver(reader, nil))
	lapsed := make(chan struct{})
	s.disk.SetHook(func(vfs.Op) error { <-lapsed; return nil })
	receipt, sendErr := sender.SendWithReceipt(s.ctx, text("stored"), nil)
	ended := c.endOf(receiver)
	close(lapsed)
	s.check(sendErr)
	s.refused(ended, unauthorized)
	state, err := receipt.Wait(s.ctx)
	if _, accepted := state.(*amqp.StateAccepted); !accepted {
		t.Errorf("the client was told %v, %v of a message that is stored", state, err)
	}
	s.refused(sender.Send(s.ctx, text("lost"), nil), unauthorized)
}

func TestDeletionsReachOpenLinks(t *testing.T) {
	t.Parallel()
	s := start(t)
	rule, hub := s.rule("listener", cluster.Listen), s.Cluster().View().Topic(cluster.DefaultNamespace, "orders")
	listener, root := s.dial(amqp.ConnOptions{SASLType: amqp.SASLTypePlain(rule.Name, rule.Keys[0])}), s.root()
	byRule, byGroup := must(listener.receiver(reader, nil)), must(root.receiver("orders/ConsumerGroups/BILLING/Partitions/0", nil))
	byHub := must(root.receiver(reader, nil))

	s.check(s.Cluster().DeleteRule(s.ctx, cluster.RuleKey{Namespace: rule.Namespace, Name: rule.Name}))
	s.check(s.Cluster().DeleteConsumerGroup(s.ctx, hub, "billing"))
	s.refused(listener.endOf(byRule), unauthorized)
	s.refused(root.endOf(byGroup), "amqp:not-found")
	s.check(s.Cluster().DeleteTopic(s.ctx, hub))
	s.refused(root.endOf(byHub), "amqp:not-found")
}

func TestDevelopmentMode(t *testing.T) {
	s := start(t, func(c *node.Config) { c.Dev, c.Hubs = true, nil })
	anonymous := s.stranger()
	s.check(anonymous.send("Fresh", text("first")))
	anonymous.expect(must(anonymous.receiver("fresh/ConsumerGroups/new/Partitions/0", nil)), "first")
	if config := s.Cluster().View().Topic(cluster.DefaultNamespace, "Fresh").Config; !config.AppendTime || !config.AzureHash {
		t.Errorf("a hub made on first use has %+v", config)
	}
	wrong := s.stranger()
	wrong.put("Fresh", s.token("Fresh", -time.Hour))
	s.refused(wrong.send("Fresh", text("")), unauthorized)

	// Any web page can open a WebSocket, and knows the emulator's key.
	emulator := access.SignSAS("sb://localhost/", cluster.RootRule, access.EmulatorKey, time.Now().Add(time.Hour))
	for origin, leansOnDev := range map[string]bool{"": true, "http://" + s.Info().Listeners[node.HTTP]: true, "https://page.example": false} {
		for token, needsDev := range map[string]bool{"": true, emulator: true, s.token("", time.Hour): false} {
			header := http.Header{}
			if origin != "" {
				header.Set("Origin", origin)
			}
			//nolint:bodyclose // Dial closes it
			ws, _, err := websocket.Dial(s.ctx, "ws://"+s.Info().Listeners[node.HTTP]+"/$servicebus/websocket", &websocket.DialOptions{HTTPHeader: header})
			s.check(err)
			c := client{s, must(amqp.NewConn(s.ctx, websocket.NetConn(context.Background(), ws, websocket.MessageBinary), nil))}
			if token != "" {
				c.put("Fresh", token)
			}
			if err := c.send("Fresh", text("")); (err == nil) != (leansOnDev || !needsDev) {
				t.Errorf("origin %q, token %.40q: %v", origin, token, err)
			}
			c.conn.Close()
		}
	}
}
