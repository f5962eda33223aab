package cli

import (
	"time"

	"github.com/spf13/pflag"

	"caudal/internal/node"
	"caudal/internal/quota"
	"caudal/internal/service/usage"
)

type unitSettings struct {
	deflateAfter time.Duration
	prices       []string
	currency     string
}

func (s *unitSettings) addFlags(flags *pflag.FlagSet) {
	addParsed(flags, &s.deflateAfter, durationFrom(quota.InflateWindow), "deflate-after", "15m", "`duration` for which fewer units must have been enough before a namespace deflates")
	flags.StringSliceVar(&s.prices, "price", nil, "`ITEM=AMOUNT` for 'caudal usage', such as throughput-unit-hour=0.03; may be repeated")
	flags.StringVar(&s.currency, "currency", "", "`name` of the prices' currency, such as EUR")
}

func (s *unitSettings) apply(config *node.Config) (err error) {
	config.Units.DeflateAfter, config.Units.Currency = s.deflateAfter, s.currency
	config.Units.Prices, err = usage.ParsePrices(s.prices)
	return err
}
