package group

import (
	"encoding/hex"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"caudal/internal/coordinator"
	"caudal/internal/record"
)

func fromHex(fields string) []byte {
	b, err := hex.DecodeString(strings.Join(strings.Fields(fields), ""))
	if err != nil {
		panic(err)
	}
	return b
}

// These are spelled out from docs/format-groups.md. Released bytes never change.
var (
	goldenGroup = coordinator.Record{
		Key: fromHex("01 036e73 0267"),
		Value: fromHex(`01 03 00000001 0000019b76daa800 09636f6e73756d6572 0672616e6765 026d
			02 026d 0269 0263 0268 00002710 00007530 02 0672616e6765 0273 0261`),
	}
	goldenPosition = coordinator.Record{
		Key:   fromHex("02 036e73 0267 74000000000000000000000000000000 00000007"),
		Value: fromHex("01 000000000000002a 00000003 0000019b76daa800 02 00 056e6f7465"),
	}
	goldenUndecided = coordinator.Record{
		Key:   fromHex("03 036e73 0267 0000000000000009 74000000000000000000000000000000 00000007"),
		Value: fromHex("01 000000000000002a 00000003 0000019b76daa800 04 00 056e6f7465"),
	}
	goldenEnding = coordinator.Record{
		Key:   fromHex("04 036e73 0267 0000000000000008"),
		Value: fromHex("01 0002 0000000000000005 0000019b76daa800"),
	}
	golden = []coordinator.Record{goldenGroup, goldenPosition, goldenUndecided, goldenEnding}

	goldenModern = []coordinator.Record{{
		Key: fromHex("01 036e73 0267"), Value: fromHex("01 ff 00000002 0000019b76daa800 00000002"),
	}, {
		Key: fromHex("05 036e73 0267 026d"),
		Value: fromHex(`01 0269 0263 0268 0000afc8 00007530 01 01 04612e2a 0272 0672616e6765 628bacdda4e67bfba3b5e05c4784ca5b 00000002 00000000
			02 61756469740000000000000000000000 03 00 02
			02 61756469740000000000000000000000 03 0004 0204 01`),
	}, {
		Key: fromHex("06 036e73 0267 628bacdda4e67bfba3b5e05c4784ca5b"), Value: fromHex("01 02 066175646974"),
	}}
)

func TestRecordsHaveTheDocumentedLayout(t *testing.T) {
	id, caller := ID{"ns", "g"}, Caller{Identity{"m", "i"}, 1}
	positions := map[Partition]Position{{topicID("t"), 7}: {42, 3, "note"}}
	w := newWorld(0)
	w.step(func(st *step) {
		w.machine.join(st, id, JoinRequest{
			Identity: Identity{InstanceID: "i"}, ProtocolType: "consumer",
			Profile: Profile{"c", "h", 10 * time.Second, 30 * time.Second, []Protocol{{"range", []byte("s")}}, Subscription{}},
		}, "m", func(JoinResult, error) {})
		w.machine.sync(st, id, SyncRequest{Caller: caller, Assignments: map[string][]byte{"m": []byte("a")}}, func(SyncResult, error) {})
		for _, txn := range []*Transaction{nil, {9, 0, 1}} {
			if err := w.machine.commit(st, id, Commit{Caller: caller, Positions: positions, Transaction: txn}); err != nil {
				t.Fatal(err)
			}
		}
		w.machine.endTransaction(st, id, record.Marker{ProducerID: 8, ProducerEpoch: 2, Serial: 5})
	})
	if got := w.log[1:]; !reflect.DeepEqual(got, golden) {
		t.Errorf("wrote\n%x\nwant\n%x", got, golden)
	}

	loaded := w.load(golden)
	want := Description{Summary{"g", Stable, "consumer", 1, false}, 1, 0, "range", []Member{{caller.Identity, "c", "h", []byte("s"), []byte("a"), nil}}}
	if got, err := loaded.describe(id); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("read %+v, %v", got, err)
	}
	if got := slices.Collect(loaded.Live()); !reflect.DeepEqual(got, golden) {
		t.Errorf("read %x", got)
	}
}

func TestAModernGroupsRecordsHaveTheDocumentedLayout(t *testing.T) {
	w := newWorld(0)
	w.growTopic("audit", -2)
	r := modernJoin(Identity{"m", "i"})
	r.ClientID, r.ClientHost, r.Pattern, r.Rack, r.Assignor = "c", "h", given("a.*"), given("r"), given(RangeAssignor)
	w.step(func(st *step) {
		if _, err := w.send(st, ID{"ns", "g"}, r, ""); err != nil {
			t.Fatal(err)
		}
	})
	if got := slices.Collect(w.load(w.log).Live()); !reflect.DeepEqual(got, goldenModern) {
		t.Errorf("wrote\n%x\nwant\n%x", got, goldenModern)
	}
}

func TestDamagedAndFutureRecordsAreRefused(t *testing.T) {
	variants := func(good []byte) [][]byte {
		bad := [][]byte{append(slices.Clone(good), 0), append([]byte{99}, good[1:]...)}
		for n := range good {
			bad = append(bad, good[:n])
		}
		return bad
	}
	var records []coordinator.Record
	for _, good := range slices.Concat(golden, goldenModern) {
		for _, key := range variants(good.Key) {
			records = append(records, coordinator.Record{Key: key, Value: good.Value})
		}
		for _, value := range variants(good.Value) {
			records = append(records, coordinator.Record{Key: good.Key, Value: value})
		}
	}
	for _, r := range records {
		if err := newWorld(0).machine.Replay(r); !errors.Is(err, errMalformed) {
			t.Errorf("%x: got %v", r, err)
		}
	}
}

// A record that Replay accepts must give a group that can run to its end.
func FuzzReplay(f *testing.F) {
	for _, r := range slices.Concat(golden, goldenModern) {
		f.Add(r.Key, r.Value)
	}
	f.Fuzz(func(t *testing.T, key, value []byte) {
		w := newWorld(0)
		if w.machine.Replay(coordinator.Record{Key: key, Value: value}) != nil {
			return
		}
		w.machine.Start(w.now)
		w.wait(30 * 24 * time.Hour)
		for _, g := range w.machine.groups {
			if g.state != Empty {
				t.Errorf("the group is still %s", g.state)
			}
		}
	})
}
