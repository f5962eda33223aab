package cli

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

// topicSettings are the flags that topic create and topic update share.
type topicSettings struct {
	partitions, replicationFactor int32 // 0 unless given
	configs                       map[string]*string
}

func (s *topicSettings) addFlags(flags *pflag.FlagSet) {
	s.configs = make(map[string]*string)
	addParsed(flags, &s.partitions, countUpTo(math.MaxInt32), "partitions", "", "`number` of partitions")
	addParsed(flags, &s.replicationFactor, parseFactor, "replication-factor", "", "`number` of copies of each partition, or default")
	flags.Func("retention", "how long events are kept: a `duration` such as 12h or 7d, or unlimited", s.setRetention)
	flags.Func("retention-bytes", "how much each partition keeps: a `size` such as 10GiB, or unlimited", func(text string) error {
		return s.setLimit("retention.bytes", text, parseSize)
	})
	flags.Func("config", "a topic setting by its Kafka name, as `KEY=VALUE`; repeatable", func(text string) error {
		key, value, ok := strings.Cut(text, "=")
		if !ok {
			return errors.New("want KEY=VALUE, such as max.message.bytes=2097152")
		}
		return s.set(key, &value)
	})
}

// defaultFactor is Kafka's number for it.
const defaultFactor = -1

func parseFactor(text string) (int32, error) {
	if strings.EqualFold(text, "default") {
		return defaultFactor, nil
	}
	return countUpTo(math.MaxInt16)(text)
}

func (s *topicSettings) setRetention(text string) error {
	return s.setLimit("retention.ms", text, func(text string) (int64, error) {
		duration, err := parseDuration(text)
		return int64(duration / time.Millisecond), err
	})
}

func (s *topicSettings) setLimit(key, text string, parse func(string) (int64, error)) error {
	if slices.Contains([]string{"unlimited", "forever", "-1"}, strings.ToLower(text)) {
		return s.set(key, new("-1"))
	}
	limit, err := parse(text)
	if err != nil {
		return fmt.Errorf("%w, or unlimited", err)
	}
	if limit == 0 {
		// Many programs read 0 as no limit. Here it would delete everything.
		return fmt.Errorf("that would keep nothing; say unlimited for no limit, or --config %s=0 if you mean it", key)
	}
	return s.set(key, new(strconv.FormatInt(limit, 10)))
}

// set gives a setting a value, or its default if value is nil.
func (s *topicSettings) set(key string, value *string) error {
	key = strings.TrimSpace(key)
	if _, twice := s.configs[key]; twice {
		return fmt.Errorf("%s is given twice", key)
	}
	s.configs[key] = value
	return nil
}
