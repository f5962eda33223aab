package mirror_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/node"
	"caudal/internal/node/nodetest"
	"caudal/internal/service/mirror"
)

// fewVersions are Kafka 1.0's, without DescribeConfigs and ListGroups: less than Event Hubs is known to offer.
var fewVersions = map[kmsg.Key]int16{
	kmsg.Produce: 5, kmsg.Fetch: 6, kmsg.ListOffsets: 2, kmsg.Metadata: 5, kmsg.OffsetFetch: 3, kmsg.FindCoordinator: 1,
	kmsg.SASLHandshake: 1, kmsg.SASLAuthenticate: 0, kmsg.ApiVersions: 1,
}

// relay passes a connection on, after it has answered the mirror's ApiVersions itself.
func relay(client net.Conn, to string) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial("tcp", to)
	head := make([]byte, 4+8+2+len("caudal-mirror"))
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	if _, err := io.ReadFull(client, head); err != nil {
		return
	}
	if string(head[14:]) != "caudal-mirror" {
		_, _ = server.Write(head)
	} else {
		_, _ = io.CopyN(io.Discard, client, int64(binary.BigEndian.Uint32(head))-int64(len(head)-4))
		answer := kmsg.NewPtrApiVersionsResponse()
		answer.Version = int16(binary.BigEndian.Uint16(head[6:]))
		for key, most := range fewVersions {
			answer.ApiKeys = append(answer.ApiKeys, kmsg.ApiVersionsResponseApiKey{ApiKey: int16(key), MaxVersion: most})
		}
		body := answer.AppendTo(head[8:12:12])
		_, _ = client.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...))
	}
	go func() { _, _ = io.Copy(server, client); _ = server.Close() }()
	_, _ = io.Copy(client, server)
}

func TestASourceWithFewAPIsAndNoTopicIDs(t *testing.T) {
	t.Parallel()
	front, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = front.Close() }()
	var behind atomic.Value
	go func() {
		for conn, err := front.Accept(); err == nil; conn, err = front.Accept() {
			go relay(conn, behind.Load().(string))
		}
	}()
	old := nodetest.Start(t, 1, func(_ int, c *node.Config) {
		c.Listeners[0].AdvertisedHost, c.Listeners[0].AdvertisedPort = "127.0.0.1", front.Addr().(*net.TCPAddr).Port
	})
	behind.Store(old.KafkaAddrs()[0])
	source, target := use(t, old), use(t, nodetest.Start(t, 1))
	source.createTopic("hub", 1)
	source.send("hub", "a", "b")
	source.commit("billing", "hub", 1)
	spec := specOf(source, "hub")
	spec.Groups, spec.Source = "billing", mirror.Source{
		Addresses: []string{front.Addr().String()}, ConnectionString: old.Nodes[0].Info().ConnectionString, Plaintext: true,
	}
	target.do(http.MethodPost, "", spec)
	target.awaitSame(source, "hub", 0)
	target.awaitCommitted("billing", "hub", 1)
	target.awaitProblem("hub", "does not give its topics' settings")
	settings := target.Nodes[0].Cluster().View().Topic("default", "hub").Overrides
	target.check(same(fmt.Sprint(settings), "map[interop:azure partition.key.hash:azure retention.ms:-1]"))

	// Without an id, only its events tell a successor.
	target.act("hub", "pause")
	source.deleteTopic("hub")
	source.createTopic("hub", 1)
	source.send("hub", "x", "y", "z")
	target.act("hub", "resume")
	target.check(same(target.awaitProblem("hub", "another event at offset 0").Topics[0].Partitions[0].End, 2))
}
