package cluster

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// The encodings of captured files.
const (
	Avro        = "Avro"
	AvroDeflate = "AvroDeflate"
	Parquet     = "Parquet"
)

// DefaultDestination is where a topic that names no destination is captured.
const DefaultDestination = "default"

// DefaultNameFormat is Azure's. It has each of the tokens that a format needs.
const DefaultNameFormat = "{Namespace}/{EventHub}/{PartitionId}/{Year}/{Month}/{Day}/{Hour}/{Minute}/{Second}"

// CaptureConfig says whether, where and how a topic's events are archived.
type CaptureConfig struct {
	Enabled bool
	// Destination is the operator's name for it, in lower case.
	Destination, Container, NameFormat string
	Encoding                           string
	IntervalSeconds, SizeBytes         int64
	SkipEmpty                          bool
	// FromEarliest counts at the moment when capture is enabled.
	FromEarliest bool
}

var (
	destinationName = regexp.MustCompile(`^(?i:(/subscriptions/[^/]+/resourceGroups/[^/]+/providers/[^/]+/[^/]+/)?[a-z0-9][a-z0-9_-]{0,62})$`)
	containerName   = regexp.MustCompile(`^([a-z0-9]+(-[a-z0-9]+)*)?$`)
	nameToken       = regexp.MustCompile(`\{[^{}]*\}`)
	nameText        = regexp.MustCompile(`^[a-zA-Z0-9_=-][a-zA-Z0-9._=-]*$`)
)

var captureSettings = []*Setting{
	{
		Name: "capture.container", Default: "",
		Values: accepting(String, "up to 63 lower-case letters, digits and single hyphens", func(text string) (string, bool) {
			return text, len(text) <= 63 && containerName.MatchString(text)
		}),
		Doc:    "The blob container, or the folder, within the destination.",
		effect: func(c *TopicConfig, value string) { c.Capture.Container = value },
	},
	{
		Name: "capture.destination", Default: DefaultDestination,
		Values: accepting(String, "a destination's name, or a storage account's resource id", func(text string) (string, bool) {
			return text, len(text) <= 512 && destinationName.MatchString(text)
		}),
		Doc: "Which of the operator's destinations takes the files.",
		effect: func(c *TopicConfig, value string) {
			c.Capture.Destination = strings.ToLower(value[strings.LastIndex(value, "/")+1:])
		},
	},
	{
		Name: "capture.enabled", Default: "false",
		Values: trueOrFalse,
		Doc:    "Whether events are archived. Retention and compaction wait until they are.",
		effect: func(c *TopicConfig, value string) { c.Capture.Enabled = value == "true" },
	},
	{
		Name: "capture.encoding", Default: Avro,
		Values: anyCaseOf(Avro, AvroDeflate, Parquet),
		Doc:    "The format of the files.",
		effect: func(c *TopicConfig, value string) { c.Capture.Encoding = value },
	},
	{
		Name: "capture.interval.seconds", Default: "300",
		Values: between(Int, 1, 86400),
		Doc:    "The age at which a partition's window closes.",
		effect: number(func(c *TopicConfig) *int64 { return &c.Capture.IntervalSeconds }),
	},
	{
		Name: "capture.name.format", Default: DefaultNameFormat,
		Values: Values{String, "a path with all nine tokens of the default", ParseNameFormat},
		Doc:    "The name of a file, without its extension.",
		effect: func(c *TopicConfig, value string) { c.Capture.NameFormat = value },
	},
	{
		Name: "capture.size.bytes", Default: "314572800",
		Values: between(Long, 1<<10, 4<<30),
		Doc:    "The size at which a partition's window closes.",
		effect: number(func(c *TopicConfig) *int64 { return &c.Capture.SizeBytes }),
	},
	{
		Name: "capture.skip.empty", Default: "false",
		Values: trueOrFalse,
		Doc:    "Whether a window without events leaves no file.",
		effect: func(c *TopicConfig, value string) { c.Capture.SkipEmpty = value == "true" },
	},
	{
		Name: "capture.start", Default: "latest",
		Values: anyCaseOf("latest", "earliest"),
		Doc:    "Where capture begins when it is enabled: at the next event, or at the oldest after the last file of this archive.",
		effect: func(c *TopicConfig, value string) { c.Capture.FromEarliest = value == "earliest" },
	},
}

func anyCaseOf(choices ...string) Values {
	return accepting(String, strings.Join(choices, " or "), func(text string) (string, bool) {
		i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, text) })
		return choices[max(i, 0)], i >= 0
	})
}

// ParseNameFormat returns a format with its tokens spelt as in DefaultNameFormat.
// No name that comes of it leaves the folder that it is joined to.
func ParseNameFormat(text string) (string, error) {
	if len(text) > 512 {
		return "", errors.New("must have at most 512 characters")
	}
	tokens := strings.Split(DefaultNameFormat, "/")
	format := text
	for _, found := range nameToken.FindAllString(text, -1) {
		i := slices.IndexFunc(tokens, func(token string) bool { return strings.EqualFold(token, found) })
		if i < 0 {
			return "", fmt.Errorf("has the unknown token %.100q", found)
		}
		format = strings.ReplaceAll(format, found, tokens[i])
	}
	if missing := slices.DeleteFunc(tokens, func(token string) bool { return strings.Contains(format, token) }); len(missing) > 0 {
		return "", fmt.Errorf("lacks %s", strings.Join(missing, ", "))
	}
	for part := range strings.SplitSeq(format, "/") {
		if !nameText.MatchString(nameToken.ReplaceAllString(part, "x")) {
			return "", fmt.Errorf("has the part %.100q; each part between slashes needs tokens, letters, digits or . _ = -, and no dot at its start", part)
		}
	}
	return format, nil
}
