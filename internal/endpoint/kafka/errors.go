package kafka

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
)

// errProtocol marks a frame that has no answer but to close the connection.
var errProtocol = errors.New("bad request")

// An errorMapping gives Kafka's code for every error that wraps err.
type errorMapping struct {
	err  error
	code *kerr.Error
}

// The first match wins, so an error of a group or an admin call keeps its own
// code when it wraps one from the log.
var errorTable = slices.Concat(securityErrors, txnErrors, groupErrors, adminErrors, dataErrors)

// errorCode is 0 for nil. An error that wraps a *kerr.Error has that code.
func errorCode(err error) int16 {
	if err == nil {
		return 0
	}
	if own, ok := errors.AsType[*kerr.Error](err); ok {
		return own.Code
	}
	if isStorageError(err) { // first, since damage may wrap a corrupt batch
		return kerr.KafkaStorageError.Code
	}
	for _, m := range errorTable {
		if errors.Is(err, m.err) {
			return m.code.Code
		}
	}
	return kerr.UnknownServerError.Code
}

// errorMessage is nil for nil.
func errorMessage(err error) *string {
	if err == nil {
		return nil
	}
	return new(err.Error())
}
