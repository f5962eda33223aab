package send

import (
	"context"
	"encoding/xml"
	"errors"
	"io"
	"net/http"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/endpoint/web"
	"caudal/internal/event"
	"caudal/internal/quota"
	"caudal/internal/replica"
	"caudal/internal/storage"
)

// maxDiscarded is the largest message that any hub takes.
const maxDiscarded = 20 << 20

var errRequest = errors.New("bad request")

// The first match wins.
var statuses = []struct {
	code int
	errs []error
}{
	{http.StatusServiceUnavailable, []error{
		replica.ErrNotLeader, replica.ErrClosed, replica.ErrNotEnoughReplicas, replica.ErrNotEnoughReplicasAfterAppend,
		storage.ErrDiskFull, storage.ErrFailed, context.DeadlineExceeded, context.Canceled,
	}},
	{http.StatusTooManyRequests, []error{quota.ErrThrottled}},
	{http.StatusUnauthorized, []error{access.ErrBadCredential, access.ErrDenied}},
	{http.StatusForbidden, []error{cluster.ErrLimit}},
	{http.StatusNotFound, []error{cluster.ErrUnknownTopic, cluster.ErrUnknownTopicID, cluster.ErrInvalidTopic, cluster.ErrUnknownPartition}},
	{http.StatusRequestEntityTooLarge, []error{event.ErrTooLarge}},
	{http.StatusBadRequest, []error{errRequest, event.ErrInvalid}},
}

func statusOf(err error) int {
	for _, status := range statuses {
		for _, known := range status.errs {
			if errors.Is(err, known) {
				return status.code
			}
		}
	}
	return http.StatusInternalServerError
}

// failure is the body of an error, in Azure's form.
type failure struct {
	XMLName xml.Name `xml:"Error"`
	Code    int
	Detail  string
}

func (h *Handler) fail(w http.ResponseWriter, r *http.Request, err error) {
	body := failure{Code: statusOf(err), Detail: err.Error()}
	if throttled, ok := errors.AsType[quota.Throttled](err); ok {
		w.Header().Set("Retry-After", throttled.Seconds())
		// Otherwise the connection is closed, and the client may never see the answer.
		_, _ = io.CopyN(io.Discard, r.Body, maxDiscarded)
	}
	web.EndIfPassive(w.Header(), err)
	switch body.Code {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "SharedAccessSignature")
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	case http.StatusInternalServerError:
		h.Logger.Error("an HTTP send failed", "topic", r.PathValue("hub"), "error", err)
		body.Detail = "the server failed; its log says why"
	}
	w.Header().Set("Content-Type", "application/xml; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(body.Code)
	_ = xml.NewEncoder(w).Encode(body) // it fails only if the client has left
}
