package cli

import (
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"caudal/internal/cluster"
	"caudal/internal/node"
)

func addScrubFlags(flags *pflag.FlagSet, config *node.Config) {
	addParsed(flags, &config.ScrubRate, parseScrubRate, "scrub-rate", strings.ReplaceAll(humanize.IBytes(cluster.DefaultScrubRate), " ", ""),
		"`size` that the node reads per second in search of damage, or off")
	addParsed(flags, &config.ScrubInterval, durationFrom(time.Second), "scrub-interval", strings.TrimSuffix(cluster.DefaultScrubInterval.String(), "0m0s"),
		"least `duration` between the starts of two such searches")
}

func parseScrubRate(text string) (int64, error) {
	if strings.EqualFold(strings.TrimSpace(text), "off") {
		return -1, nil
	}
	return parseRate(text)
}
