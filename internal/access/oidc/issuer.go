package oidc

import (
	"crypto/x509"
	"encoding/csv"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"strings"

	"caudal/internal/cluster"
	"caudal/internal/textfile"
)

// Issuer is one that the operator trusts.
type Issuer struct {
	// Name stands for it in an assignee and in the audit log.
	Name string
	// URL is its tokens' iss, exactly.
	URL       string
	Audiences []string
	// SubjectClaim is sub, or Entra ID's oid, if empty.
	SubjectClaim, GroupsClaim string
	// Operators and OperatorGroups may do all that the operator's key may.
	Operators, OperatorGroups []string

	// KeysURL takes the place of discovery.
	KeysURL string
	// Roots replace the system's.
	Roots *x509.CertPool
	// TokenFile holds a bearer token for each fetch, as Kubernetes' API server wants.
	TokenFile string
	// AllowHTTP lets keys come without TLS from beyond this machine.
	AllowHTTP bool
}

var issuerName = regexp.MustCompile(`^[a-z][a-z0-9-]{0,31}$`)

// ParseIssuer reads "URL" or "URL,OPTION=VALUE,...", as a line of CSV.
func ParseIssuer(text string) (Issuer, error) {
	reader := csv.NewReader(strings.NewReader(strings.TrimSpace(text)))
	reader.TrimLeadingSpace = true
	fields, err := reader.Read()
	if err != nil {
		return Issuer{}, fmt.Errorf("want URL or URL,OPTION=VALUE,...: %w", err)
	}
	i := Issuer{Name: "oidc", URL: strings.TrimSpace(fields[0]), GroupsClaim: "groups"}
	for _, field := range fields[1:] {
		option, value, _ := strings.Cut(field, "=")
		if err := i.set(strings.ToLower(strings.TrimSpace(option)), strings.TrimSpace(value)); err != nil {
			return Issuer{}, err
		}
	}
	if i.Audiences == nil {
		i.Audiences = []string{"caudal"}
	}
	return i, nil
}

func (i *Issuer) set(option, value string) error {
	if value == "" && option != "allow-http" {
		return fmt.Errorf("the option %q needs a value", option)
	}
	switch option {
	case "name":
		i.Name = value
	case "audience":
		i.Audiences = append(i.Audiences, value)
	case "subject-claim":
		i.SubjectClaim = value
	case "groups-claim":
		i.GroupsClaim = value
	case "operator":
		i.Operators = append(i.Operators, value)
	case "operator-group":
		i.OperatorGroups = append(i.OperatorGroups, value)
	case "keys-url":
		i.KeysURL = value
	case "token-file":
		i.TokenFile = value
	case "allow-http":
		if i.AllowHTTP = true; value != "" {
			return errors.New("allow-http takes no value")
		}
	case "ca-file":
		text, err := textfile.Read(value)
		if err != nil {
			return err
		}
		if i.Roots = x509.NewCertPool(); !i.Roots.AppendCertsFromPEM(text) {
			return fmt.Errorf("%s holds no PEM certificate", value)
		}
	default:
		return fmt.Errorf("there is no option %q; the options are name, audience, subject-claim, groups-claim, "+
			"operator, operator-group, ca-file, keys-url, token-file and allow-http", option)
	}
	return nil
}

// CheckIssuers reports why a node cannot trust these side by side.
func CheckIssuers(issuers []Issuer) error {
	for at, i := range issuers {
		if !issuerName.MatchString(i.Name) || i.Name == cluster.CertificateIssuer || i.Name == cluster.NamespaceIssuer {
			return fmt.Errorf("an issuer's name is up to 32 small letters, digits and '-', begins with a letter, and is not %s or %s, unlike %q",
				cluster.CertificateIssuer, cluster.NamespaceIssuer, i.Name)
		}
		if !strings.Contains(i.URL, "/") {
			return fmt.Errorf("an issuer begins with its URL, as its tokens' iss has it, unlike %q", i.URL)
		}
		if err := i.checkSource(i.firstURL()); err != nil {
			return err
		}
		for _, other := range issuers[:at] {
			if other.URL == i.URL {
				return fmt.Errorf("the issuer %s is given twice", i.URL)
			}
			if other.Name == i.Name {
				return fmt.Errorf("two issuers are named %q; give each its own name=NAME", i.Name)
			}
		}
	}
	return nil
}

// firstURL is where a fetch begins.
func (i *Issuer) firstURL() string {
	if i.KeysURL != "" {
		return i.KeysURL
	}
	return strings.TrimSuffix(i.URL, "/") + "/.well-known/openid-configuration"
}

// checkSource reports why keys cannot be taken from an address. Whoever can change them can be anyone.
func (i *Issuer) checkSource(address string) error {
	source, err := url.Parse(address)
	if err != nil || source.Host == "" || source.Scheme != "https" && source.Scheme != "http" {
		return fmt.Errorf("%.200q is not an https URL", address)
	}
	ip, _ := netip.ParseAddr(source.Hostname())
	if source.Scheme == "http" && !i.AllowHTTP && !ip.IsLoopback() && source.Hostname() != "localhost" {
		return fmt.Errorf("%.200s has no TLS; use https, or give the issuer the option allow-http", source.Redacted())
	}
	return nil
}
