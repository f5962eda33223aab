// Package audit keeps the log of admin changes, refused access and throttling.
//
// The log is an internal topic that is made with its first entry, so it is as durable
// and as replicated as events are. Changes have a partition to themselves, so that no
// flood of refusals can push them out, and a tenant has only a ration of it. Equal
// refusals and throttles are counted, and not written one by one: recording one never
// waits, and a node writes a bounded number of them each minute, and at each search.
//
// Everything here is safe for concurrent use.
package audit

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"caudal/internal/cluster"
)

// Kind sorts the entries.
type Kind string

// The kinds.
const (
	Change   Kind = "change"
	Refusal  Kind = "refusal"
	Throttle Kind = "throttle"
)

// ParseKind ignores letter case. The empty kind stands for all.
func ParseKind(name string) (Kind, error) {
	switch kind := Kind(strings.ToLower(strings.TrimSpace(name))); kind {
	case "", Change, Refusal, Throttle:
		return kind, nil
	}
	return "", fmt.Errorf("%w: the kinds are %s, %s and %s, not %.40q", cluster.ErrInvalid, Change, Refusal, Throttle, name)
}

// The internal topic, and its partitions.
const (
	Topic = "audit"

	changesPartition = 0
	countedPartition = 1
	partitions       = 2
)

// Entry is one event, or a count of equal ones. Its JSON is the stored form.
type Entry struct {
	Time time.Time `json:"time" doc:"When it happened, or when the last of those that it counts did."`
	Kind Kind      `json:"kind" enum:"change,refusal,throttle"`
	// Namespace is empty for what concerns none.
	Namespace string            `json:"namespace,omitempty"`
	Principal string            `json:"principal,omitempty"`
	Address   string            `json:"address,omitempty" doc:"The client's IP address."`
	What      string            `json:"what"`
	Details   map[string]string `json:"details,omitempty"`
	Count     int64             `json:"count" doc:"How many equal events it stands for."`
	Node      int32             `json:"node"`
}

// Event is what a caller reports.
type Event struct {
	Kind                                Kind
	Namespace, Principal, Address, What string
	// Details are keys and values, as in slog.
	Details []any
	// Rationed marks a tenant's own change. Past its namespace's ration, it is stored among the refusals.
	Rationed bool
}

// Clients choose much of the text, and those that are refused need no credential for it.
const (
	maxDetails    = 16
	maxText       = 256
	maxChangeText = 4096
)

func (e Event) entry() Entry {
	most := maxText
	if e.Kind == Change {
		most = maxChangeText
	}
	entry := Entry{
		Kind: e.Kind, Count: 1,
		Namespace: clip(e.Namespace, maxText), Principal: clip(e.Principal, most), Address: clip(e.Address, maxText), What: clip(e.What, maxText),
	}
	for _, a := range slog.Group("", e.Details...).Value.Group() {
		if text := textOf(a.Value.Resolve().Any()); text != "" || e.Kind == Change {
			if entry.Details == nil {
				entry.Details = map[string]string{}
			}
			if entry.Details[clip(a.Key, maxText)] = clip(text, most); len(entry.Details) == maxDetails {
				break
			}
		}
	}
	return entry
}

func textOf(value any) string {
	switch value := value.(type) {
	case time.Time:
		return value.UTC().Format(time.RFC3339)
	case string, error, fmt.Stringer:
		return fmt.Sprint(value)
	}
	// A named string type needs no quotes, and nil none of its own text.
	encoded, err := json.Marshal(value)
	if text := ""; err == nil && json.Unmarshal(encoded, &text) == nil {
		return text
	} else if err != nil {
		return fmt.Sprint(value)
	}
	return string(encoded)
}

// clip never keeps a longer text alive.
func clip(text string, most int) string {
	if len(text) > most {
		return strings.ToValidUTF8(text[:most], "") + "…"
	}
	return text
}

// owned is an entry with the id of its namespace, which keeps it from a successor of the same name.
type owned struct {
	owner cluster.ID
	Entry
	pastRation bool
}

func (e *owned) partition() int32 {
	if e.Kind == Change && !e.pastRation {
		return changesPartition
	}
	return countedPartition
}
