package tenancy

import (
	"bufio"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"
	"github.com/pires/go-proxyproto"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/internal/node"
	"caudal/internal/storage/vfs"
)

// balanced dials as a balancer does for a client at that address, which only the header holds.
func balanced(version byte, client string, secure *tls.Config) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		source := &net.TCPAddr{IP: net.ParseIP(client), Port: 4711}
		if _, err = proxyproto.HeaderProxyFromAddrs(version, source, source).WriteTo(conn); secure != nil {
			conn = tls.Client(conn, secure)
		}
		return conn, err
	}
}

func startBehind(t *testing.T, proxies string) *node.Node {
	n := must(node.Start(patiently(t), node.Config{
		FS: vfs.NewMem(), DataDir: "/data", Memory: node.MinMemory, TrustedProxies: []netip.Prefix{netip.MustParsePrefix(proxies)},
	}))
	t.Cleanup(func() { n.Close() })
	return n
}

func (c caller) statusThrough(conn net.Conn, path string) int {
	defer conn.Close()
	r := c.request(http.MethodGet, path, "")
	check(r.Write(conn))
	response, err := http.ReadResponse(bufio.NewReader(conn), r)
	check(err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestIPRulesAndTheAuditLogSeeTheClientBehindABalancer(t *testing.T) {
	t.Parallel()
	n, ctx := startBehind(t, "127.0.0.0/8"), patiently(t)
	operator, ports := operatorAt(t, n), n.Info().Listeners
	owner := operator.create("shop", `,"deny_by_default":true,"allowed_ips":["192.0.2.0/24","2001:db8::/32"]`)
	operator.api(http.MethodPost, "/namespaces/shop/topics", `{"name":"orders"}`)
	for _, address := range ports { // A balancer that stays silent holds up nobody.
		defer must(net.Dial("tcp", address)).Close()
	}
	secure := n.ClientTLS()
	secure.ServerName = "localhost"
	const stranger = "198.51.100.7"
	for version, client := range map[byte]string{1: "192.0.2.7", 2: "2001:db8::7"} {
		for _, way := range []struct {
			kafka, amqp, http string
			secure            *tls.Config
		}{{node.Kafka, node.AMQP, node.HTTP, nil}, {node.KafkaTLS, node.AMQPTLS, node.HTTPS, secure}} {
			for from, admitted := range map[string]bool{client: true, stranger: false} {
				dial := balanced(version, from, way.secure)
				options := []kgo.Opt{kgo.SeedBrokers(ports[way.kafka]), kgo.Dialer(dial)}
				conn, err := amqp.NewConn(ctx, must(dial(ctx, "tcp", ports[way.amqp])), &amqp.ConnOptions{SASLType: amqp.SASLTypePlain(owner.key.KeyName, owner.key.Key)})
				got := []bool{
					owner.kafka(options...).Ping(ctx) == nil, err == nil && conn.Close() == nil,
					owner.statusThrough(must(dial(ctx, "tcp", ports[way.http])), "/api/v1/namespaces/shop") == http.StatusOK,
				}
				want(t, "admissions from "+from+" beside "+way.kafka, got, []bool{admitted, admitted, admitted})
				if admitted {
					large := client + way.kafka + strings.Repeat("x", 300<<10)
					put(t, owner.kafka(append(options, kgo.ProducerBatchCompression(kgo.NoCompression()))...), "orders", 0, large)
					owner.read("orders", large, options...)
				}
			}
		}
	}
	var refused int64
	for _, e := range operator.audit("/cluster/audit?kind=refusal") {
		want(t, "the address of a refusal", e.Address, stranger)
		refused += e.Count
	}
	if refused < 12 {
		t.Errorf("the log counts %d of 12 refusals", refused)
	}
}

func TestOnlyATrustedAddressMaySendAHeader(t *testing.T) {
	t.Parallel()
	n := startBehind(t, "192.0.2.1/32")
	owner, address := ownerAt(t, n, "default"), n.Info().Listeners[node.HTTP]
	want(t, "with a header", owner.statusThrough(must(balanced(1, "192.0.2.7", nil)(patiently(t), "tcp", address)), "/health"), http.StatusBadRequest)
	want(t, "without", owner.statusThrough(must(net.Dial("tcp", address)), "/health"), http.StatusOK)
}
