package webhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"caudal/internal/service/connect/plugin"
	"caudal/internal/service/reach"
)

const (
	maxRetryAfter = time.Hour
	// maxAnswer is what is read of an answer. After a longer one the connection is not used again.
	maxAnswer  = 64 << 10
	maxExcerpt = 200
)

// refusal is an answer that blames the records of a request.
type refusal string

func (r refusal) Error() string { return string(r) }

// send makes one request. Its error is a refusal, or marked with Retry, or else
// says that the connector is set up wrongly. wait is what Retry-After asks for.
func (e *endpoint) send(ctx context.Context, body []byte, contentType string) (wait time.Duration, err error) {
	limited, cancel := context.WithTimeout(ctx, e.timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(limited, e.method, e.url, bytes.NewReader(body))
	if err != nil {
		return 0, errors.New("url and url.secret make no URL") // Its own error would quote them.
	}
	request.Header = e.header.Clone()
	for name, fallback := range map[string]string{"Content-Type": contentType, "User-Agent": "caudal"} {
		if request.Header[name] == nil {
			request.Header.Set(name, fallback)
		}
	}
	response, err := e.transport.RoundTrip(request)
	if err != nil {
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		switch {
		case ctx.Err() != nil:
			return 0, ctx.Err()
		case untrusted || errors.Is(err, reach.ErrRefused):
			return 0, fmt.Errorf("send to %s: %w", e.host, err)
		case limited.Err() != nil:
			err = fmt.Errorf("no answer in %s", e.timeout)
		}
		return 0, plugin.Retry(fmt.Errorf("send to %s: %w", e.host, err))
	}
	defer func() { _ = response.Body.Close() }()
	answer, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswer)) // The status decides, whatever becomes of the body.
	return retryAfter(response.Header.Get("Retry-After"), time.Now()), e.verdict(response.StatusCode, answer)
}

func (e *endpoint) verdict(status int, answer []byte) error {
	if status/100 == 2 {
		return nil
	}
	said := strings.TrimSpace(fmt.Sprintf("%s answered %d %s", e.host, status, http.StatusText(status)))
	switch status {
	case http.StatusBadRequest, http.StatusConflict, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		// Only these bodies are quoted: an answer about a credential may repeat a part of it.
		if answer = bytes.TrimSpace(answer); len(answer) > 0 {
			said += fmt.Sprintf(": %.*q", maxExcerpt, e.hide.Replace(string(answer)))
		}
		return refusal(said)
	case http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests:
		return plugin.Retry(errors.New(said))
	case http.StatusNotImplemented, http.StatusHTTPVersionNotSupported:
	default:
		if status/100 == 5 {
			return plugin.Retry(errors.New(said))
		}
		if status/100 == 3 {
			return errors.New(said + "; redirects are not followed, so set url to the final address")
		}
	}
	return errors.New(said + "; check url, method and the headers")
}

// retryAfter reads seconds or a date (RFC 9110, section 10.2.3).
func retryAfter(text string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(text, 10, 64); err == nil {
		return time.Duration(min(seconds, uint64(maxRetryAfter/time.Second))) * time.Second
	}
	if date, err := http.ParseTime(text); err == nil {
		return min(max(date.Sub(now), 0), maxRetryAfter)
	}
	return 0
}
