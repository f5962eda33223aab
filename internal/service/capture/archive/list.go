package archive

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"caudal/internal/record"
	"caudal/internal/service/capture/store"
)

// Entry is a file of an archive. Its partition is NoPartition if its name does not fit the format.
type Entry struct {
	store.File
	Says Name
	// first is the first offset of a file whose name says nothing.
	first record.Offset
}

// Selection picks an archive's files.
type Selection struct {
	// Base is the store's own path, which may hold some of the format's tokens.
	Base    string
	Pattern Pattern
	// Topic, unless empty, is TOPIC or NAMESPACE/TOPIC.
	Topic string
	// Only, unless nil, is the one file to take. The store is then not listed.
	Only *store.File
}

// List returns one topic's files, so that each partition's are in order: by the time in their
// names or, where those do not fit the format, by their first offsets.
func List(ctx context.Context, s store.Store, wanted Selection) ([]Entry, error) {
	var entries []Entry
	topics := map[string]bool{}
	files := s.List(ctx)
	if wanted.Only != nil {
		files = func(yield func(store.File, error) bool) { yield(*wanted.Only, nil) }
	}
	for file, err := range files {
		if err != nil {
			return nil, err
		}
		// macOS leaves a ._NAME beside each file that it copies to a foreign disk.
		if !IsArchive(file.Name) || strings.HasPrefix(path.Base(file.Name), "._") {
			continue
		}
		name, fits := wanted.Pattern.Parse(path.Join(wanted.Base, file.Name))
		topic := name.Namespace + "/" + name.Topic
		if !fits {
			name, topic = Name{Partition: NoPartition}, "files with other names"
		}
		if wanted.Topic == "" || wanted.Topic == topic || wanted.Topic == name.Topic {
			entries, topics[topic] = append(entries, Entry{File: file, Says: name}), true
		}
	}
	if len(topics) > 1 {
		names := slices.Sorted(maps.Keys(topics))
		return nil, fmt.Errorf("it holds %d archives, such as %s; give a narrower location, or --source-topic", len(names), strings.Join(names[:min(len(names), 5)], " and "))
	}
	for i, e := range entries {
		if e.Says.Partition != NoPartition {
			break
		}
		for first, err := range Read(e.Name, store.Reader(ctx, s, e.File), false) {
			if err != nil {
				return nil, err
			}
			entries[i].first = first.Offset
			break
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int {
		return cmp.Or(a.Says.Time.Compare(b.Says.Time), cmp.Compare(a.first, b.first), strings.Compare(a.Name, b.Name))
	})
	return entries, nil
}
