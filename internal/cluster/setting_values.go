package cluster

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Kind is the type of a setting's value. The numbers are Kafka's.
type Kind int8

// The kinds of value.
const (
	Boolean Kind = 1
	String  Kind = 2
	Int     Kind = 3
	Long    Kind = 5
	Double  Kind = 6
	List    Kind = 7
)

// Values says what a setting accepts.
type Values struct {
	Kind    Kind
	Accepts string // in words
	// parse returns the one spelling in which a value is stored and shown.
	parse func(text string) (string, error)
}

// accepting builds Values from a function that reports whether text is one of them.
func accepting(kind Kind, accepts string, canonical func(text string) (string, bool)) Values {
	return Values{kind, accepts, func(text string) (string, error) {
		value, ok := canonical(text)
		if !ok {
			return "", fmt.Errorf("must be %s, not %.100q", accepts, text)
		}
		return value, nil
	}}
}

// because adds to each refusal the reason why Caudal accepts less than Kafka.
func (v Values) because(reason string) Values {
	parse := v.parse
	v.parse = func(text string) (string, error) {
		value, err := parse(text)
		if err != nil {
			return "", fmt.Errorf("%w: %s", err, reason)
		}
		return value, nil
	}
	return v
}

func between(kind Kind, least, most int64) Values {
	accepts := fmt.Sprintf("a whole number from %d to %d", least, most)
	if most == math.MaxInt64 {
		accepts = fmt.Sprintf("a whole number from %d", least)
	}
	return accepting(kind, accepts, func(text string) (string, bool) {
		n, err := strconv.ParseInt(text, 10, 64)
		return strconv.FormatInt(n, 10), err == nil && least <= n && n <= most
	})
}

func atLeast(least int64) Values { return between(Long, least, math.MaxInt64) }

func oneOf(choices ...string) Values {
	return accepting(String, strings.Join(choices, " or "), func(text string) (string, bool) {
		return text, slices.Contains(choices, text)
	})
}

func boolean(choices ...string) Values {
	return accepting(Boolean, strings.Join(choices, " or "), func(text string) (string, bool) {
		return strings.ToLower(text), slices.Contains(choices, strings.ToLower(text))
	})
}

func listOf(accepts string, items *regexp.Regexp) Values {
	return accepting(List, accepts, func(text string) (string, bool) {
		list := splitList(text)
		return strings.Join(list, ","), !slices.ContainsFunc(list, func(item string) bool { return !items.MatchString(item) })
	})
}

func fraction() Values {
	return accepting(Double, "a number from 0 to 1", func(text string) (string, bool) {
		x, err := strconv.ParseFloat(text, 64)
		return strconv.FormatFloat(x, 'f', -1, 64), err == nil && 0 <= x && x <= 1
	})
}

// number returns the effect of a setting that is one whole number.
func number[N int | int64](field func(*TopicConfig) *N) func(*TopicConfig, string) {
	return func(config *TopicConfig, value string) {
		n, _ := strconv.ParseInt(value, 10, 64) // The setting's parse has accepted it.
		*field(config) = N(n)
	}
}
