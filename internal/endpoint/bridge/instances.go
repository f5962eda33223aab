package bridge

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"caudal/internal/access"
	"caudal/internal/coordinator/group"
)

const maxConsumerName = 256

type consumerSettings struct {
	Name       string `json:"name"`
	Format     string `json:"format"`
	Reset      string `json:"auto.offset.reset"`
	AutoCommit bool   `json:"enable.auto.commit"`
	MinBytes   int32  `json:"fetch.min.bytes"`
	TimeoutMs  int32  `json:"consumer.request.timeout.ms"`
	Isolation  string `json:"isolation.level"`
}

func (s consumerSettings) consumer(groupName string) (consumer, error) {
	isolation := strings.ToLower(s.Isolation)
	m := consumer{
		Format: format(strings.ToLower(s.Format)), Reset: strings.ToLower(s.Reset), AutoCommit: s.AutoCommit,
		ReadCommitted: isolation == "read_committed", MinBytes: int(s.MinBytes), Timeout: time.Duration(s.TimeoutMs) * time.Millisecond,
	}
	invalid := func(text string, args ...any) (consumer, error) {
		return m, refuse(http.StatusUnprocessableEntity, text, args...)
	}
	switch {
	case len(groupName) > group.MaxNameBytes || !utf8.ValidString(groupName):
		return invalid("A group's name must be at most %d bytes of UTF-8.", group.MaxNameBytes)
	case len(s.Name) > maxConsumerName || strings.Contains(s.Name, "/") || strings.Trim(s.Name, ".") == "":
		return invalid("A consumer's name must be at most %d bytes, without a slash, and more than dots.", maxConsumerName)
	case !slices.Contains(formats, m.Format):
		return invalid("Invalid format type: it must be json, binary or text.")
	case m.Reset != resetEarliest && m.Reset != resetLatest && m.Reset != resetNone:
		return invalid("auto.offset.reset must be earliest, latest or none.")
	case !m.ReadCommitted && isolation != "read_uncommitted":
		return invalid("isolation.level must be read_committed or read_uncommitted.")
	case m.MinBytes < 0 || m.Timeout < 0:
		return invalid("fetch.min.bytes and consumer.request.timeout.ms cannot be negative.")
	}
	return m, nil
}

func (c *call) createConsumer() error {
	if err := c.session.Authorize(access.UseGroup, c.r.PathValue("group")); err != nil {
		return err
	}
	settings := consumerSettings{
		Name: "kafka-bridge-consumer-" + strings.ToLower(rand.Text()), Format: string(binaryFormat),
		Reset: resetLatest, AutoCommit: true, Isolation: "read_uncommitted",
	}
	if err := c.decode(&settings); err != nil {
		return err
	}
	in, err := c.locate(settings.Name)
	if err != nil {
		return err
	}
	if in.consumer, err = settings.consumer(in.group); err != nil {
		return err
	}
	if err := in.create(); err != nil {
		return err
	}
	return c.answer(map[string]string{"instance_id": in.name, "base_uri": publicURL(c.r) + "/instances/" + url.PathEscape(in.name)})
}

// publicURL is the request's URL as its client wrote it. The headers need no trust, since only their sender sees the result.
func publicURL(r *http.Request) string {
	scheme := "https"
	if r.TLS == nil {
		scheme = "http"
	}
	forwarded := map[string]string{}
	firstHop, _, _ := strings.Cut(r.Header.Get("Forwarded"), ",")
	for pair := range strings.SplitSeq(firstHop, ";") {
		name, value, _ := strings.Cut(strings.TrimSpace(pair), "=")
		forwarded[strings.ToLower(name)] = strings.Trim(value, `"`)
	}
	return cmp.Or(forwarded["proto"], r.Header.Get("X-Forwarded-Proto"), scheme) + "://" +
		cmp.Or(forwarded["host"], r.Header.Get("X-Forwarded-Host"), r.Host) +
		strings.TrimSuffix(cmp.Or(r.Header.Get("X-Forwarded-Path"), r.URL.EscapedPath()), "/")
}

func (c *call) deleteConsumer() error {
	return c.finish(c.withConsumer(func(in *instance) error {
		if err := in.leave(); err != nil {
			return err
		}
		return in.remove()
	}))
}
