package eventhubs

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"caudal/test/compat/eventhubs/protocol"
	"caudal/test/harness"
)

// The SDKs talk to one node while another, which leads their partition, is killed.
func TestSDKsOutliveALeader(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	nodes, err := harness.StartCluster(binary, dir, 3, func(int) []string { return []string{"--advertise=localhost"} })
	require.NoError(t, err)
	var servers []*server
	for i, p := range nodes {
		servers = append(servers, &server{p, filepath.Join(dir, strconv.Itoa(i))})
		t.Cleanup(func() { require.NoError(t, p.Kill()) })
	}
	hub := servers[0].newHub(t, 1)
	leads := func(s *server) bool {
		var topic struct {
			Partitions []struct{ Leader int32 } `json:"partition_details"`
		}
		require.NoError(t, json.Unmarshal([]byte(s.caudal(t, "", "topic", "describe", hub, "--json")), &topic))
		return topic.Partitions[0].Leader == s.nodeID(t)
	}
	at := slices.IndexFunc(servers, leads)
	require.NotEqual(t, -1, at)
	s, kill := servers[(at+1)%3], sync.OnceValue(servers[at].Kill)

	var reading sync.WaitGroup
	reading.Add(len(sdks))
	forEach(t, func(t *testing.T, sdk sdk) {
		ready := sync.OnceFunc(reading.Done)
		defer ready()
		connection := s.over(protocol.Plain, s.rootKey(t))
		sender, receiver := sdk.start(t, connection), sdk.start(t, connection)
		receiver.write(receive(hub, "0", 100))
		// A retry may store an event twice, but a reader skips and repeats nothing.
		var sequence int64
		roundTrip := func(body string) {
			sender.call(send(hub, "0", body))
			for got := ""; got != body; sequence++ {
				reply := receiver.next()
				require.NotNil(t, reply.Event, reply.Error)
				require.Equal(t, sequence, reply.Event.Sequence)
				got = string(reply.Event.Body)
			}
		}
		roundTrip(sdk.name + " before")
		ready()
		reading.Wait()
		require.NoError(t, kill())
		roundTrip(sdk.name + " after")
	})
}

func (s *server) nodeID(t *testing.T) int32 {
	t.Helper()
	var info struct {
		ID int32 `json:"node_id"`
	}
	data, err := os.ReadFile(filepath.Join(s.dir, "node.json"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &info))
	return info.ID
}
