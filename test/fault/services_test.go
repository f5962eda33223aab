package fault

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"

	"github.com/twmb/avro/ocf"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"caudal/internal/endpoint/admin"
	"caudal/internal/service/mirror"
	"caudal/test/harness"
)

var captured = map[string]*string{"capture.enabled": new("true"), "capture.interval.seconds": new("1"), "capture.start": new("earliest")}

func login(connectionString string) kgo.Opt {
	return kgo.SASL(plain.Auth{User: "$ConnectionString", Pass: connectionString}.AsMechanism())
}

func adminCall(address, key, method, path string, body any) harness.Call {
	call := harness.Call{Method: method, URL: "http://" + address + "/api/v1" + path, ConnectionString: key, MediaType: "application/json"}
	if body != nil {
		call.Body = encode(body)
	}
	return call
}

// startMirror copies all topics into a second namespace, so that each fault strikes both ends of the mirror.
func (c *traffic) startMirror() {
	ctx, address, operator := patient(c.t), c.whole.httpAddresses[0], c.whole.operatorKey
	_, err := adminCall(address, operator, http.MethodPost, "/namespaces", object{"name": "copy"}).Do(ctx)
	must(c.t, err)
	var root admin.Rule
	must(c.t, adminCall(address, operator, http.MethodGet, "/namespaces/copy/rules/RootManageSharedAccessKey", nil).Decode(ctx, &root))
	c.inMirror = login(root.Primary.ConnectionString)
	_, err = adminCall(address, root.Primary.ConnectionString, http.MethodPost, "/namespaces/copy/mirrors", mirror.Spec{
		Name: "all", Topics: ".*", Groups: group, IntervalMs: 1000,
		Source: mirror.Source{Addresses: c.addresses, Plaintext: true, ConnectionString: c.whole.rootKey},
	}).Do(ctx)
	must(c.t, err)
}

// awaitMirror waits until the mirror's partitions end no earlier than its source's do now.
func (c *traffic) awaitMirror() error {
	source, copies := c.connectAfterwards(), kadm.NewClient(c.connectAfterwards(c.inMirror))
	for _, name := range []string{topic, transfers, balances} {
		_, ends := bounds(patient(c.t), c.t, source, name)
		if err := await(c.t.Context(), 10*progressPoll, func() error {
			copied, err := listOffsets(c.t.Context(), copies.ListCommittedOffsets, name)
			return errors.Join(err, checkReached("the mirror of "+name, copied, ends))
		}); err != nil {
			return err
		}
	}
	return nil
}

// readLake returns a topic's captured events in the order of their files' names, once they reach those ends.
func (c *traffic) readLake(name string, ends map[int32]int64, see func(*kgo.Record) sighting) (events []sighting, _ error) {
	files, reached := map[string][]sighting{}, map[int32]int64{}
	err := await(c.t.Context(), 10*progressPoll, func() error {
		for p := range int32(partitions) {
			found, _ := filepath.Glob(fmt.Sprintf("%s/default/%s/%d/*/*/*/*/*/*.avro", c.whole.lake, name, p)) // The pattern is well formed.
			for _, file := range found {
				if _, known := files[file]; !known {
					files[file] = c.readCaptured(file, p, see)
				}
				for _, s := range files[file] {
					reached[p] = max(reached[p], s.offset+1)
				}
			}
		}
		return checkReached("the capture of "+name, reached, ends)
	})
	for _, file := range slices.Sorted(maps.Keys(files)) {
		events = append(events, files[file]...)
	}
	return events, err
}

func (c *traffic) readCaptured(name string, partition int32, see func(*kgo.Record) sighting) (events []sighting) {
	data, err := os.ReadFile(name)
	must(c.t, err)
	file, err := ocf.NewReader(bytes.NewReader(data))
	must(c.t, err)
	defer file.Close()
	for {
		var event map[string]any
		if err = file.Decode(&event); errors.Is(err, io.EOF) {
			return events
		}
		must(c.t, err)
		body, _ := event["Body"].([]byte)
		offset, _ := event["SequenceNumber"].(int64)
		system, _ := event["SystemProperties"].(map[string]any)
		key, _ := system["x-opt-partition-key"].(string)
		events = append(events, see(&kgo.Record{Key: []byte(key), Value: body, Partition: partition, Offset: offset}))
	}
}

// endsOf gives the offset after each partition's last event.
func endsOf(events []sighting) map[int32]int64 {
	ends := map[int32]int64{}
	for _, s := range events {
		ends[s.partition] = max(ends[s.partition], s.offset+1)
	}
	return ends
}

// verifyServices holds the compacted topic, capture and the mirror to the history.
func (c *traffic) verifyServices() error {
	lake, err := c.readLake(topic, c.ends(), sight)
	if err != nil {
		return err
	}
	if err := c.verifyTable(c.inMirror); err != nil {
		return fmt.Errorf("the mirror: %w", err)
	}
	return errors.Join(c.verifyTable(), c.checkCopy("capture", lake), c.checkCopy("the mirror", c.readOrders(c.inMirror)))
}
