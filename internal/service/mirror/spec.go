package mirror

import (
	"cmp"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"
	"time"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/pattern"
)

const (
	defaultInterval, leastInterval, mostInterval = 5 * time.Second, 50 * time.Millisecond, time.Hour

	maxPattern   = 16 << 10
	maxAddresses = 32
	maxSource    = 60 << 10 // its certificates and all else together

	connectionStringUser = "$ConnectionString"
)

var mirrorName = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9._-]{0,127}$`)

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", cluster.ErrInvalid, fmt.Sprintf(format, args...))
}

// CheckName reports cluster.ErrInvalid unless a mirror can have the name.
func CheckName(name string) error {
	if !mirrorName.MatchString(name) {
		return invalid("a mirror's name has up to 128 letters, digits, '.', '_' and '-', and begins with a letter or digit; not %.150q", name)
	}
	return nil
}

// listItem keeps the comma of a repetition such as {1,3}.
var listItem = regexp.MustCompile(`(?:\{\d+,\d*\}|[^,])+`)

// compilePattern takes nothing, and a lone *, for all names.
func compilePattern(list string) (*regexp.Regexp, error) {
	if len(list) > maxPattern {
		return nil, invalid("a pattern may have %d bytes", maxPattern)
	}
	var items []string
	for _, item := range listItem.FindAllString(cmp.Or(list, "*"), -1) {
		if item = strings.TrimSpace(item); item == "*" {
			item = ".*"
		}
		if _, err := pattern.Compile(item); err != nil {
			return nil, invalid("a pattern is regular expressions with commas between, such as 'orders.*,audit': %.300s", err)
		}
		items = append(items, "(?:"+item+")")
	}
	whole, err := pattern.Compile("^(?:" + strings.Join(items, "|") + ")$")
	if err != nil {
		return nil, invalid("the pattern: %.300s", err)
	}
	return whole, nil
}

func (c Change) applyTo(m *cluster.Mirror) (err error) {
	if c.Source != nil {
		if m.Source, err = c.Source.resolve(); err != nil {
			return err
		}
	}
	assign(&m.Topics, c.Topics)
	assign(&m.Groups, c.Groups)
	assign(&m.NoGroups, c.NoGroups)
	assign(&m.IntervalMs, c.IntervalMs)
	assign(&m.Adopt, c.Adopt)
	if m.IntervalMs = cmp.Or(m.IntervalMs, defaultInterval.Milliseconds()); m.IntervalMs < leastInterval.Milliseconds() || m.IntervalMs > mostInterval.Milliseconds() {
		return invalid("the interval must be from %s to %s", leastInterval, mostInterval)
	}
	if strings.Trim(m.Topics, ", \t\r\n") == "" {
		return invalid("the mirror needs a pattern for its topics; '.*' is all")
	}
	_, topicsErr := compilePattern(m.Topics)
	_, groupsErr := compilePattern(m.Groups)
	return cmp.Or(topicsErr, groupsErr)
}

func assign[T any](field, value *T) {
	if value != nil {
		*field = *value
	}
}

// resolve works out what a connection string and the defaults come to.
func (s Source) resolve() (cluster.MirrorSource, error) {
	r := cluster.MirrorSource{
		TLS: s.TLS || s.CA != "" || s.ServerName != "" || s.Certificate != "",
		CA:  s.CA, ServerName: s.ServerName, Certificate: s.Certificate, Key: s.Key,
		Mechanism: strings.ToUpper(s.Mechanism), Username: s.Username, Password: s.Password,
	}
	for _, address := range s.Addresses {
		r.Addresses = append(r.Addresses, strings.TrimSpace(address))
	}
	if r.TLS && s.Plaintext {
		return r, invalid("the source cannot be plaintext and have TLS settings")
	}
	if s.ConnectionString != "" {
		if err := s.useConnectionString(&r); err != nil {
			return r, err
		}
	}
	if r.Username != "" {
		r.Mechanism = cmp.Or(r.Mechanism, plainMechanism)
	}
	return r, checkSource(r)
}

func (s Source) useConnectionString(r *cluster.MirrorSource) error {
	if r.Username != "" || r.Password != "" || cmp.Or(r.Mechanism, plainMechanism) != plainMechanism {
		return invalid("the source has a connection string and a user or mechanism; give only one")
	}
	parsed, err := access.ParseConnectionString(s.ConnectionString)
	if err != nil {
		return invalid("%s", err)
	}
	r.Username, r.Password = connectionStringUser, parsed.String()
	port := 9092
	if r.TLS = r.TLS || !parsed.Emulator && !s.Plaintext; r.TLS {
		port = 9093
	}
	if len(r.Addresses) == 0 {
		r.Addresses = []string{net.JoinHostPort(parsed.Host, strconv.Itoa(cmp.Or(parsed.KafkaPort, port)))}
	}
	return nil
}

func checkSource(s cluster.MirrorSource) error {
	switch {
	case len(s.Addresses) == 0 || len(s.Addresses) > maxAddresses:
		return invalid("the source needs from 1 to %d addresses", maxAddresses)
	case len(s.CA)+len(s.ServerName)+len(s.Certificate)+len(s.Key)+len(s.Username)+len(s.Password) > maxSource:
		return invalid("the source's certificates and credentials may have %d bytes", maxSource)
	case (s.Username == "") != (s.Password == "") || s.Mechanism != "" && s.Username == "":
		return invalid("a login at the source needs both a user and a password")
	}
	for i, address := range s.Addresses {
		host, port, err := net.SplitHostPort(address)
		// It is not quoted, since it may be a URL with a password.
		if n, _ := strconv.ParseUint(port, 10, 32); err != nil || host == "" || len(host) > 255 || strings.ContainsAny(host, "/@ ") || n == 0 || n > 65535 {
			return invalid("the source's address %d is not HOST:PORT", i+1)
		}
	}
	_, tlsErr := tlsConfig(s)
	_, loginErr := mechanisms(s)
	return cmp.Or(tlsErr, loginErr)
}

func summarize(m *cluster.Mirror) Summary {
	return Summary{
		Name: m.Name, State: m.State, Created: m.Created,
		Addresses: m.Source.Addresses, TLS: m.Source.TLS, Mechanism: m.Source.Mechanism, Username: m.Source.Username,
		TopicPattern: m.Topics, GroupPattern: m.Groups, NoGroups: m.NoGroups, IntervalMs: m.IntervalMs, Adopt: m.Adopt, Owner: m.Owner,
	}
}
