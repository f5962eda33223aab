package webhook

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"caudal/internal/service/connect/plugin"
	"caudal/internal/service/reach"
)

// receiver keeps the requests that it has accepted.
type receiver struct {
	*httptest.Server
	mu       sync.Mutex
	accepted []string
	last     *http.Request
}

func receive(t *testing.T, status func(w http.ResponseWriter, body string) int) *receiver {
	r := new(receiver)
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		r.mu.Lock()
		defer r.mu.Unlock()
		code := status(w, string(body))
		if r.last = request; code < 300 {
			r.accepted = append(r.accepted, string(body))
		}
		w.WriteHeader(code)
		fmt.Fprint(w, "said\n", code)
	}))
	t.Cleanup(r.Close)
	return r
}

func always(status int) func(http.ResponseWriter, string) int {
	return func(http.ResponseWriter, string) int { return status }
}

func environment(settings ...string) plugin.Env {
	env := plugin.Env{Namespace: "shop", Config: plugin.Config{}, Reach: reach.Policy{Loopback: true}, Hide: strings.NewReplacer("hunter2", "[hidden]")}
	for _, s := range Sink.Settings {
		if s.Default != "" {
			env.Config[s.Name] = s.Default
		}
	}
	for _, s := range settings {
		name, value, _ := strings.Cut(s, "=")
		env.Config[name] = value
	}
	return env
}

func start(t *testing.T, settings ...string) plugin.Sink {
	s, err := Sink.NewSink(t.Context(), environment(settings...))
	require.NoError(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func put(ctx context.Context, s plugin.Sink, values ...any) (rejected map[int]string, err error) {
	var records []plugin.Record
	for i, value := range values {
		records = append(records, plugin.Record{Topic: "t", Offset: int64(i), Time: time.UnixMilli(0), Value: plugin.Data{Value: value}})
	}
	rejected = map[int]string{}
	return rejected, s.Put(ctx, records, func(i int, reason error) error { rejected[i] = reason.Error(); return nil })
}

func TestBodies(t *testing.T) {
	for settings, want := range map[string][]string{
		"format=array":                    {`[{"id":9007199254740993},"a<b",null]`},
		"format=array batch.max.bytes=12": {`[{"id":9007199254740993}]`, `["a<b",null]`},
		"format=array batch.max.bytes=11": {`[{"id":9007199254740993}]`, `["a<b"]`, `[null]`},
		"format=lines":                    {"{\"id\":9007199254740993}\na<b\nnull\n"},
		"format=single":                   {`{"id":9007199254740993}`, "a<b", "null"},
	} {
		r := receive(t, always(http.StatusAccepted))
		rejected, err := put(t.Context(), start(t, append(strings.Fields(settings), "url="+r.URL)...), map[string]any{"id": json.Number("9007199254740993")}, "a<b", nil)
		require.NoError(t, err)
		require.Empty(t, rejected)
		require.Equal(t, want, r.accepted, settings)
	}

	r := receive(t, always(http.StatusOK))
	s := start(t, "url="+r.URL+"/in/", "url.secret=key?a=b", "method=PUT", "envelope=true", "headers.x-source=shop", "secret.headers.Authorization=Bearer s")
	rejected, err := put(t.Context(), s, "\xff", "a")
	require.NoError(t, err)
	require.Contains(t, rejected[0], "not UTF-8")
	require.Equal(t, []string{`[{"topic":"t","partition":0,"offset":1,"time":"1970-01-01T00:00:00.000Z","key":null,"value":"a","headers":[]}]`}, r.accepted)
	header := r.last.Header
	require.Equal(t, []string{"PUT", "/in/key?a=b", "shop", "Bearer s", "application/json"},
		[]string{r.last.Method, r.last.RequestURI, header.Get("X-Source"), header.Get("Authorization"), header.Get("Content-Type")})
}

func TestStatusesAreRetriedRefusedOrFatal(t *testing.T) {
	elsewhere := receive(t, always(http.StatusOK))
	r := receive(t, func(w http.ResponseWriter, body string) int {
		w.Header().Set("Location", elsewhere.URL)
		status, _ := strconv.Atoi(body)
		return status
	})
	s := start(t, "url="+r.URL, "format=single")
	for want, statuses := range map[string]string{
		"sent": "200 201 204", "retried": "408 425 429 500 502 503 504", "refused": "400 409 413 422", "fatal": "301 302 307 308 401 403 404 405 415 501",
	} {
		for status := range strings.FieldsSeq(statuses) {
			rejected, err := put(t.Context(), start(t, "url="+r.URL, "format=single"), status)
			got := map[[3]bool]string{{}: "sent", {true, true}: "retried", {true}: "fatal", {2: true}: "refused"}[[3]bool{err != nil, plugin.IsRetry(err), len(rejected) > 0}]
			require.Equal(t, want, got, status)
		}
	}
	require.Nil(t, elsewhere.last, "a redirect was followed")
	rejected, _ := put(t.Context(), s, "422")
	require.Contains(t, rejected[0], `answered 422 Unprocessable Entity: "said\n422"`)

	echo := s.(*sink).verdict(http.StatusBadRequest, []byte(strings.Repeat("x", maxExcerpt-6)+"hunter2"))
	require.NotContains(t, echo.Error(), "hunter", "the excerpt ends inside a secret")
}

func TestARepeatedPutGoesOnWhereItStopped(t *testing.T) {
	requests := 0
	r := receive(t, func(_ http.ResponseWriter, body string) int {
		if requests++; requests%2 == 0 {
			return http.StatusTooManyRequests
		} else if strings.Contains(body, "bad") {
			return http.StatusBadRequest
		}
		return http.StatusOK
	})
	s := start(t, "url="+r.URL, "format=lines")
	for {
		rejected, err := put(t.Context(), s, "a", "bad", "b", "c", "d", "e", "bad", "f")
		if !plugin.IsRetry(err) {
			require.NoError(t, err)
			require.Len(t, rejected, 2)
			require.True(t, rejected[1] != "" && rejected[6] != "")
			break
		}
	}
	require.Equal(t, "a\nb\nc\nd\ne\nf\n", strings.Join(r.accepted, ""))
}

func TestStoppingAtARefusedRecordSendsNothingTwice(t *testing.T) {
	r := receive(t, func(_ http.ResponseWriter, body string) int {
		if strings.Contains(body, "bad") {
			return http.StatusBadRequest
		}
		return http.StatusOK
	})
	s := start(t, "url="+r.URL, "format=lines")
	var records []plugin.Record
	for i, value := range []string{"a", "b", "bad", "c"} {
		records = append(records, plugin.Record{Offset: int64(i), Value: plugin.Data{Value: value}})
	}
	stop := func(_ int, reason error) error { return reason }
	require.ErrorContains(t, s.Put(t.Context(), records, stop), "400")
	require.NoError(t, s.Put(t.Context(), records[:2], stop))
	require.Equal(t, []string{"a\nb\n"}, r.accepted)
}

func TestRetryAfterHoldsTheNextRequest(t *testing.T) {
	requests := 0
	r := receive(t, func(w http.ResponseWriter, _ string) int {
		requests++
		w.Header().Set("Retry-After", "600")
		return http.StatusServiceUnavailable
	})
	s := start(t, "url="+r.URL)
	_, err := put(t.Context(), s, "a")
	require.True(t, plugin.IsRetry(err))
	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err = put(brief, s, "a")
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.Equal(t, 1, requests)

	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for text, want := range map[string]time.Duration{
		"3": 3 * time.Second, "Thu, 01 Jan 2026 00:02:00 GMT": 2 * time.Minute, "Wed, 01 Jan 2025 00:00:00 GMT": 0, "99999999999999": time.Hour, "-1": 0, "": 0,
	} {
		require.Equal(t, want, retryAfter(text, now), text)
	}
}

func TestConnectionFaults(t *testing.T) {
	stall := make(chan struct{})
	slow := receive(t, func(http.ResponseWriter, string) int { <-stall; return http.StatusOK })
	_, err := put(t.Context(), start(t, "url="+slow.URL, "url.secret=/hush", "timeout.ms=20"), "a")
	close(stall)
	require.True(t, plugin.IsRetry(err))
	require.ErrorContains(t, err, "no answer in 20ms")
	require.NotContains(t, err.Error(), "hush")

	secure := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	_, err = put(t.Context(), start(t, "url="+secure.URL), "a")
	require.ErrorContains(t, err, "certificate")
	require.False(t, plugin.IsRetry(err))
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})
	_, err = put(t.Context(), start(t, "url="+secure.URL, "tls.ca="+string(authority)), "a")
	require.NoError(t, err)
}

func TestBadSettingsAreNamed(t *testing.T) {
	for setting, want := range map[string]string{
		"url=https://hooks.test/in":      "--allow-host shop=hooks.test:443",
		"url=http://u:p@localhost":       "secret.headers.Authorization",
		"url=file:///a":                  "http://",
		"url.secret=.hooks.test":         "url.secret: it must continue",
		"url.secret=@hooks.test":         "url.secret: it must continue",
		"headers.authorization=a":        "secret.headers.authorization",
		"headers.Host=a":                 "sets this header itself",
		"headers.a b=c":                  "not a header's name",
		"secret.headers.Key=a\r\nOther:": "line breaks",
	} {
		require.ErrorContains(t, Sink.Check(environment("url=http://localhost", setting)), want)
	}
}
