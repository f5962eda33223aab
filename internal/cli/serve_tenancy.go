package cli

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"caudal/internal/audit"
	"caudal/internal/node"
)

// minAuditSize is two of the log's segments, which is the least that retention can hold it to.
const minAuditSize = 16 << 20

// tenancySettings are the flags that say who clients are, and how long that is remembered.
type tenancySettings struct {
	clientCA string
	proxies  []string
	audit    audit.Options
}

func (s *tenancySettings) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.clientCA, "tls-client-ca", "", "PEM `file` of the authorities whose client certificates are principals")
	flags.StringSliceVar(&s.proxies, "trusted-proxies", nil, "IP `addresses` or CIDR ranges of balancers whose PROXY headers are believed; repeatable")
	addParsed(flags, &s.audit.Retention, durationFrom(time.Hour), "audit-retention", "90d", "`duration` for which the audit log keeps an entry")
	addParsed(flags, &s.audit.Size, sizeFrom(minAuditSize), "audit-size", "256MiB", "`size` beyond which the audit log drops its oldest entries")
}

func (s *tenancySettings) apply(config *node.Config) error {
	config.TLSClientCA, config.Audit = s.clientCA, s.audit
	for _, entry := range s.proxies {
		proxy, err := parseProxy(strings.TrimSpace(entry))
		if err != nil {
			return fmt.Errorf("bad value %q for trusted-proxies: %w", entry, err)
		}
		config.TrustedProxies = append(config.TrustedProxies, proxy)
	}
	return nil
}

func parseProxy(text string) (netip.Prefix, error) {
	if ip, err := netip.ParseAddr(text); err == nil {
		return ip.Unmap().Prefix(ip.Unmap().BitLen())
	}
	switch prefix, err := netip.ParsePrefix(text); {
	case err != nil || prefix.Addr().Is4In6():
		return prefix, errors.New("want an IP address or a range, such as 10.0.0.5 or 10.0.0.0/24")
	case prefix.Bits() == 0:
		return prefix, errors.New("any client could then claim any address; name only the balancers")
	default:
		return prefix.Masked(), nil
	}
}
