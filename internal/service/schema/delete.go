package schema

import (
	"context"
	"fmt"
	"slices"

	"caudal/internal/access"
)

// Deletion names what to delete. A soft one hides versions from their subject, and leaves their ids readable.
type Deletion struct {
	Subject string
	// Version is 0 for all.
	Version int32
	// Permanent takes what is soft-deleted already.
	Permanent bool
	DryRun    bool
}

// Delete returns the numbers of the versions.
func (r Registry) Delete(ctx context.Context, d Deletion) (numbers []int32, _ error) {
	err := r.change(ctx, access.ManageSchemas, "schema deleted", func(e *edit) error {
		sub, err := e.existing(d.Subject, true)
		if err == nil {
			err = e.writable(d.Subject)
		}
		if err == nil {
			numbers, err = d.choose(sub)
		}
		if err != nil {
			return err
		}
		chosen := func(subject string, number int32) bool {
			_, found := slices.BinarySearch(numbers, number)
			return found && subject == d.Subject
		}
		if err := e.unreferenced(d.Permanent, chosen); err != nil || d.DryRun {
			return err
		}
		e.details = []any{"subject", d.Subject, "first", numbers[0], "last", numbers[len(numbers)-1], "permanent", d.Permanent}
		sub.Versions = slices.Clone(sub.Versions)
		if d.Permanent {
			sub.Versions = slices.DeleteFunc(sub.Versions, func(v version) bool { return chosen(d.Subject, v.Number) })
			e.retire(chosen)
		}
		for i, v := range sub.Versions {
			sub.Versions[i].Deleted = v.Deleted || chosen(d.Subject, v.Number)
		}
		if d.Version == 0 {
			sub.Settings = Settings{}
		}
		e.putSubject(d.Subject, sub)
		return nil
	})
	return numbers, err
}

func (d Deletion) choose(sub subject) (numbers []int32, _ error) {
	if d.Version == 0 {
		switch live := len(sub.live()) > 0; {
		case d.Permanent && live:
			return nil, fmt.Errorf("%w: %q", ErrSubjectLive, d.Subject)
		case !d.Permanent && !live:
			return nil, fmt.Errorf("%w: %q", ErrSubjectDeleted, d.Subject)
		}
		for _, v := range sub.shown(d.Permanent) {
			numbers = append(numbers, v.Number)
		}
		return numbers, nil
	}
	switch i := sub.find(d.Version, d.Permanent || d.Version != Latest); {
	case i < 0:
		return nil, fmt.Errorf("%w: %d of %q", ErrNoVersion, d.Version, d.Subject)
	case d.Permanent && !sub.Versions[i].Deleted:
		return nil, fmt.Errorf("%w: %d of %q", ErrVersionLive, sub.Versions[i].Number, d.Subject)
	case !d.Permanent && sub.Versions[i].Deleted:
		return nil, fmt.Errorf("%w: %d of %q", ErrVersionDeleted, d.Version, d.Subject)
	default:
		return []int32{sub.Versions[i].Number}, nil
	}
}

// unreferenced counts soft-deleted schemas against a permanent delete, since their events must stay readable.
func (s *state) unreferenced(permanent bool, chosen func(subject string, number int32) bool) error {
	for _, user := range s.users(permanent, func(ref Reference) bool { return chosen(ref.Subject, ref.Version) }) {
		if !chosen(user.Subject, user.Number) {
			return fmt.Errorf("%w: version %d of %q", ErrReferenced, user.Number, user.Subject)
		}
	}
	return nil
}

// retire drops the text of the schemas that only the chosen versions have.
func (e *edit) retire(chosen func(subject string, number int32) bool) {
	kept := map[int32]bool{}
	for name, sub := range e.subjects {
		for _, v := range sub.Versions {
			kept[v.ID] = kept[v.ID] || !chosen(name, v.Number)
		}
	}
	for id, isKept := range kept {
		if !isKept {
			e.put[schemaKey(id)] = Schema{ID: id, GUID: e.schemas[id].GUID}
		}
	}
}
