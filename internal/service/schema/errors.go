package schema

import (
	"caudal/internal/cluster"
	"caudal/internal/event"
	"caudal/internal/record"
)

// Why a call was refused. Each also matches one of package cluster's general errors.
var (
	ErrNoSubject      = refusal("no such subject", cluster.ErrMissing)
	ErrNoVersion      = refusal("no such version", cluster.ErrMissing)
	ErrNoSchema       = refusal("no such schema", cluster.ErrMissing)
	ErrNoGroup        = refusal("no such schema group", cluster.ErrMissing)
	ErrSubjectDeleted = refusal("the subject is soft-deleted already; only a permanent delete is left", cluster.ErrMissing)
	ErrVersionDeleted = refusal("the version is soft-deleted already; only a permanent delete is left", cluster.ErrMissing)

	ErrSubjectLive  = refusal("the subject must be soft-deleted before it is deleted permanently", cluster.ErrConflict)
	ErrVersionLive  = refusal("the version must be soft-deleted before it is deleted permanently", cluster.ErrConflict)
	ErrIncompatible = refusal("the schema is incompatible", cluster.ErrConflict)
	ErrNotPermitted = refusal("not permitted", cluster.ErrConflict)
	ErrReferenced   = refusal("another schema refers to it", cluster.ErrConflict)

	ErrBadVersion = refusal("invalid version", cluster.ErrInvalid)
	ErrBadLevel   = refusal("invalid compatibility level", cluster.ErrInvalid)
	ErrBadMode    = refusal("invalid mode", cluster.ErrInvalid)
	ErrBadSubject = refusal("invalid subject", cluster.ErrInvalid)
	ErrWrongType  = refusal("the schema is of the wrong type", cluster.ErrInvalid)
)

// ErrMismatch marks an event that has no schema or does not fit it. Every protocol refuses it as invalid.
var ErrMismatch = refusal("schema mismatch", record.ErrInvalid, event.ErrInvalid)

type refusalError struct {
	text  string
	kinds []error
}

func refusal(text string, kinds ...error) error { return &refusalError{text, kinds} }

func (r *refusalError) Error() string   { return r.text }
func (r *refusalError) Unwrap() []error { return r.kinds }
