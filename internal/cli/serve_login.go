package cli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"caudal/internal/access"
	"caudal/internal/access/oidc"
	"caudal/internal/node"
)

type loginSettings struct {
	issuers  []string
	failures int32
}

func (s *loginSettings) addFlags(flags *pflag.FlagSet) {
	flags.StringArrayVar(&s.issuers, "oidc-issuer", nil, "an OpenID Connect issuer whose tokens are taken, as `URL[,name=NAME][,audience=TEXT]...`; repeatable")
	addParsed(flags, &s.failures, countUpTo(1_000_000), "login-failures", strconv.Itoa(access.DefaultFailures), "`number` of logins that may fail from one address in 20 s")
}

func (s *loginSettings) apply(config *node.Config) error {
	config.Login.Failures = int(s.failures)
	// A variable holds several, one on each line.
	for line := range strings.Lines(strings.Join(s.issuers, "\n")) {
		if strings.TrimSpace(line) == "" {
			continue
		}
		issuer, err := oidc.ParseIssuer(line)
		if err != nil {
			return fmt.Errorf("bad value for oidc-issuer: %w", err)
		}
		config.Login.Issuers = append(config.Login.Issuers, issuer)
	}
	if err := oidc.CheckIssuers(config.Login.Issuers); err != nil {
		return fmt.Errorf("bad value for oidc-issuer: %w", err)
	}
	return nil
}
