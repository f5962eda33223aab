package bridge

import (
	"errors"
	"fmt"
	"net/http"

	"caudal/internal/coordinator/group"
	"caudal/internal/endpoint/web"
)

// failure is the body of every error, and the entry of a record that was not sent.
type failure struct {
	Code       int      `json:"error_code"`
	Message    string   `json:"message"`
	Validation []string `json:"validation_errors,omitempty"`
	// place is that of a record which cannot be delivered.
	*place
}

func (f *failure) Error() string { return f.Message }

func refuse(status int, format string, args ...any) *failure {
	return &failure{Code: status, Message: fmt.Sprintf(format, args...)}
}

func malformed(format string, args ...any) error {
	return fmt.Errorf("%w: %s", web.ErrBody, fmt.Sprintf(format, args...))
}

// Clients of Strimzi's bridge match some of these texts.
var (
	errNoConsumer = refuse(http.StatusNotFound, "The specified consumer instance was not found.")
	errExclusive  = refuse(http.StatusConflict, "Subscriptions to topics, partitions, and patterns are mutually exclusive.")
)

func (c *call) describe(err error) *failure {
	if own, ok := errors.AsType[*failure](err); ok {
		return own
	}
	f := &failure{Message: err.Error()}
	switch f.Code, _ = web.Classify(c.w.Header(), err); {
	case errors.Is(err, web.ErrBody):
		f.Message, f.Validation = "Validation error on: "+f.Message, []string{f.Message}
	case errors.Is(err, group.ErrInvalidPattern):
		f.Code = http.StatusUnprocessableEntity
	case isOutOfGroup(err), errors.Is(err, group.ErrInconsistentProtocol), errors.Is(err, group.ErrFull), errors.Is(err, group.ErrRebalancing):
		f.Code = http.StatusConflict
	case f.Code == http.StatusInternalServerError:
		c.Logger.Error("a bridge request failed", "route", c.r.Pattern, "error", err)
	}
	return f
}

// isOutOfGroup reports whether the group no longer counts a consumer as the member that it believes itself to be.
func isOutOfGroup(err error) bool {
	return errors.Is(err, group.ErrUnknownMember) || errors.Is(err, group.ErrFencedEpoch) || errors.Is(err, group.ErrStaleEpoch)
}
