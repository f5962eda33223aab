package bridge

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"net/http"
	"strings"
	"time"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/coordinator/ledger"
)

const (
	// A namespace's consumers are spread over books, so that making one reads few others.
	books            = 16
	consumersPerBook = 1024

	// A consumer that is not used for idleLimit is gone. Its use is noted once in useGrain.
	idleLimit = 24 * time.Hour
	useGrain  = time.Hour

	// Each consumer has two entries: itself, and a small one with the time of its last use.
	statePrefix, usePrefix = "state/", "used/"

	// sendPatience is how long a request waits to hear that the last answer has left its node.
	sendPatience = 2 * time.Second
	sendPause    = 5 * time.Millisecond
)

// instance is a consumer as one request has read it.
type instance struct {
	*call
	consumer
	group, name string
	book        ledger.Book
	stored      ledger.Entry
}

// locate authorizes the use of a consumer, which need not exist.
func (c *call) locate(name string) (*instance, error) {
	in := &instance{call: c, group: c.r.PathValue("group"), name: name}
	if err := c.session.Authorize(access.UseGroup, in.group); err != nil {
		return nil, err
	}
	namespace := c.Gate.Broker.Cluster().View().Namespace(c.session.Namespace())
	if namespace == nil {
		return nil, cluster.ErrUnknownNamespace
	}
	in.book = ledger.Book{Owner: namespace.ID, Name: fmt.Sprint("bridge/", crc32.ChecksumIEEE([]byte(in.key()))%books)}
	return in, nil
}

// key is unambiguous, since a consumer's name has no slash.
func (in *instance) key() string { return in.name + "/" + in.group }

func (in *instance) ledger() *ledger.Ledger { return in.Gate.Broker.Ledger() }

// withConsumer runs act on the consumer that the path names, and stores what it has changed, even
// beside an error. If another request has come between, it runs act again.
func (c *call) withConsumer(act func(*instance) error) error {
	in, err := c.locate(c.r.PathValue("name"))
	if err != nil {
		return err
	}
	for {
		if err := in.load(); err != nil {
			return err
		}
		err := act(in)
		if errors.Is(err, cluster.ErrConflict) {
			continue
		}
		if saving := in.save(); !errors.Is(saving, cluster.ErrConflict) {
			return cmp.Or(err, saving)
		}
	}
}

// load waits for an answer that is being sent. If that is not confirmed in time, its
// node may have died first, so its records will be sent again.
func (in *instance) load() (err error) {
	for giveUp := time.Now().Add(sendPatience); ; {
		if in.stored, err = in.ledger().Get(in.ctx, in.book, statePrefix+in.key()); err != nil {
			return err
		}
		if in.consumer = (consumer{}); in.stored.Version == 0 || strings.Contains(in.name, "/") {
			return errNoConsumer
		}
		switch err := json.Unmarshal(in.stored.Value, &in.consumer); {
		case err != nil:
			return fmt.Errorf("read a stored consumer: %w", err)
		case isIdle(in.Used):
			return errNoConsumer
		case !in.Sending:
			return nil
		case time.Now().After(giveUp):
			in.endSending(false)
			return nil
		}
		time.Sleep(sendPause)
	}
}

func isIdle(used time.Time) bool { return time.Since(used) > idleLimit+useGrain }

// save stores the consumer if it has changed and has not been removed, or reports cluster.ErrConflict.
func (in *instance) save() error {
	if in.stored.Value == nil {
		return nil
	}
	return in.store(ledger.Commit{If: map[string]uint64{in.stored.Key: in.stored.Version}})
}

func (in *instance) store(commit ledger.Commit) (err error) {
	commit.Put = map[string][]byte{}
	if time.Since(in.Used) > useGrain {
		in.Used = time.Now().UTC()
		commit.Put[usePrefix+in.key()] = in.Used.AppendFormat(nil, time.RFC3339)
	}
	entry := ledger.Entry{Key: statePrefix + in.key()}
	if entry.Value, err = json.Marshal(in.consumer); err != nil || bytes.Equal(entry.Value, in.stored.Value) {
		return err
	}
	commit.Put[entry.Key] = entry.Value
	if entry.Version, err = in.ledger().Commit(in.ctx, in.book, commit); err == nil {
		in.stored = entry
	}
	return err
}

// create stores a new consumer, and clears its book of idle ones.
func (in *instance) create() error {
	for {
		uses, err := in.ledger().ReadAll(in.ctx, in.book, ledger.Query{Prefix: usePrefix})
		if err != nil {
			return err
		}
		commit, live := ledger.Commit{If: map[string]uint64{usePrefix + in.key(): 0}}, 0
		for _, use := range uses.Entries {
			key := strings.TrimPrefix(use.Key, usePrefix)
			if used, _ := time.Parse(time.RFC3339, string(use.Value)); isIdle(used) {
				commit.If[use.Key], commit.Delete = use.Version, append(commit.Delete, use.Key, statePrefix+key)
			} else if live++; key == in.key() {
				return refuse(http.StatusConflict, "A consumer instance with the specified name already exists in the Kafka Bridge.")
			}
		}
		if live >= consumersPerBook {
			return fmt.Errorf("%w: a namespace can have about %d bridge consumers", cluster.ErrLimit, books*consumersPerBook)
		}
		in.Used = time.Time{}
		if err := in.store(commit); !errors.Is(err, cluster.ErrConflict) {
			return err
		}
	}
}

func (in *instance) remove() error {
	_, err := in.ledger().Commit(in.ctx, in.book, ledger.Commit{
		If: map[string]uint64{in.stored.Key: in.stored.Version}, Delete: []string{in.stored.Key, usePrefix + in.key()},
	})
	in.stored.Value = nil
	return err
}
