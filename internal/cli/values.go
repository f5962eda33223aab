package cli

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"
	"github.com/xhit/go-str2duration/v2"

	"caudal/internal/cluster"
)

// parsed is a flag whose text goes through a parser.
type parsed[T any] struct {
	target *T
	parse  func(string) (T, error)
	text   string
}

func (p *parsed[T]) String() string { return p.text }
func (p *parsed[T]) Type() string   { return "value" }

func (p *parsed[T]) Set(text string) error {
	value, err := p.parse(text)
	if err == nil {
		*p.target, p.text = value, text
	}
	return err
}

// addParsed adds a parsed flag. An empty fallback leaves the target as it is.
func addParsed[T any](flags *pflag.FlagSet, target *T, parse func(string) (T, error), name, fallback, usage string) {
	value := &parsed[T]{target: target, parse: parse}
	if fallback != "" {
		if err := value.Set(fallback); err != nil {
			panic("the default of --" + name + ": " + err.Error())
		}
	}
	flags.Var(value, name, usage)
}

// portOff is a port that is not opened.
const portOff = -1

func parsePort(text string) (int, error) {
	if strings.EqualFold(text, "off") {
		return portOff, nil
	}
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return 0, errors.New("want a port up to 65535, 0 for any free port, or off")
	}
	return int(port), nil
}

func parseBind(text string) (netip.Addr, error) {
	if strings.EqualFold(text, "localhost") {
		text = "127.0.0.1"
	}
	ip, err := netip.ParseAddr(text)
	if err != nil {
		return ip, errors.New("want an IP address, such as 127.0.0.1 or 0.0.0.0")
	}
	return ip.Unmap(), nil
}

// countUpTo returns a parser that is decimal only: pflag's own read 010 as eight.
func countUpTo(most int32) func(string) (int32, error) {
	return func(text string) (int32, error) {
		count, err := strconv.ParseInt(text, 10, 32)
		if err != nil || count < 1 || count > int64(most) {
			return 0, fmt.Errorf("want a whole number from 1 to %d", most)
		}
		return int32(count), nil
	}
}

// parseNamespace refuses an empty name, or a script's unset variable would mean the default namespace.
func parseNamespace(text string) (string, error) {
	name := strings.ToLower(text)
	return name, cluster.CheckNamespaceName(name)
}

func parseSize(text string) (int64, error) {
	size, err := humanize.ParseBytes(text)
	// The library drops commas, which would make 1,5GB fifteen gigabytes.
	if err != nil || size > math.MaxInt64/4 || strings.Contains(text, ",") {
		return 0, errors.New("want a size such as 512MiB or 1.5GB")
	}
	return int64(size), nil
}

func parseDuration(text string) (time.Duration, error) {
	duration, err := str2duration.ParseDuration(text)
	if err != nil || duration < 0 {
		return 0, errors.New("want a duration with its unit, such as 30s, 15m, 12h or 7d")
	}
	return duration, nil
}

// oneOf returns a parser for the given words, in any letter case.
func oneOf[T any](choices map[string]T) func(string) (T, error) {
	return func(text string) (T, error) {
		choice, ok := choices[strings.ToLower(text)]
		if !ok {
			return choice, errors.New("want one of " + strings.Join(slices.Sorted(maps.Keys(choices)), ", "))
		}
		return choice, nil
	}
}

func sizeFrom(least int64) func(string) (int64, error) {
	return atLeast(parseSize, least, strings.NewReplacer(".0", "", " ", "").Replace(humanize.IBytes(uint64(least))))
}

func durationFrom(least time.Duration) func(string) (time.Duration, error) {
	return atLeast(parseDuration, least, strings.TrimSuffix(least.String(), "0m0s"))
}

func atLeast[T ~int64](parse func(string) (T, error), least T, spelt string) func(string) (T, error) {
	return func(text string) (T, error) {
		value, err := parse(text)
		if err == nil && value < least {
			err = errors.New("want at least " + spelt)
		}
		return value, err
	}
}
