package archive

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"caudal/internal/cluster"
)

// Name is what a file's name says.
type Name struct {
	Namespace, Topic string
	Partition        int32
	Time             time.Time
}

// timeTokens are in the order of timeLayout.
var timeTokens = []string{"Year", "Month", "Day", "Hour", "Minute", "Second"}

const timeLayout = "2006 01 02 15 04 05"

// In spells the name in a format, with the encoding's extension.
func (n Name) In(format, encoding string) string {
	pairs := []string{"{Namespace}", n.Namespace, "{EventHub}", n.Topic, "{PartitionId}", fmt.Sprint(n.Partition)}
	for i, digits := range strings.Fields(n.Time.UTC().Format(timeLayout)) {
		pairs = append(pairs, "{"+timeTokens[i]+"}", digits)
	}
	name := strings.NewReplacer(pairs...).Replace(format)
	if encoding == cluster.Parquet {
		return name + parquetExtension
	}
	return name + avroExtension
}

// Pattern reads names.
type Pattern struct{ expression *regexp.Regexp }

// NewPattern takes a format that cluster.ParseNameFormat has returned.
func NewPattern(format string) Pattern {
	pairs := []string{
		`\{Namespace\}`, `(?P<Namespace>[^/]+?)`, `\{EventHub\}`, `(?P<EventHub>[^/]+)`, `\{PartitionId\}`, `(?P<PartitionId>\d{1,5})`,
	}
	for i, digits := range strings.Fields(timeLayout) {
		pairs = append(pairs, `\{`+timeTokens[i]+`\}`, fmt.Sprintf(`(?P<%s>\d{%d})`, timeTokens[i], len(digits)))
	}
	return Pattern{regexp.MustCompile(`(?i)(?:^|/)` + strings.NewReplacer(pairs...).Replace(regexp.QuoteMeta(format)) + `\.\w+$`)}
}

// Parse reads the end of a path.
func (p Pattern) Parse(path string) (Name, bool) {
	match := p.expression.FindStringSubmatch(path)
	if match == nil {
		return Name{}, false
	}
	part := func(token string) string { return match[p.expression.SubexpIndex(token)] }
	var digits []string
	for _, token := range timeTokens {
		digits = append(digits, part(token))
	}
	at, err := time.Parse(timeLayout, strings.Join(digits, " "))
	partition, _ := strconv.ParseInt(part("PartitionId"), 10, 32) // It has at most five digits.
	return Name{part("Namespace"), part("EventHub"), int32(partition), at}, err == nil
}
