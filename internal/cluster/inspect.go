package cluster

import (
	"errors"
	"fmt"
	"slices"

	"caudal/internal/replica"
	"caudal/internal/storage"
)

// Inspect returns every topic, the internal ones too, of a store from storage.Inspect.
func Inspect(store *storage.Store) ([]*Topic, error) {
	log, m := store.Log(storedMetadata(store)), newMachine()
	if log == nil {
		return nil, errors.New("the folder holds no metadata")
	}
	if err := replica.Recover(log, m); err != nil {
		return nil, fmt.Errorf("read the metadata: %w", err)
	}
	view, err := m.view()
	return slices.Collect(view.topics.all()), err
}
