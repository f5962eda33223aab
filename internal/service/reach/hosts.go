package reach

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// attemptTimeout keeps one silent address from using up the time of a name's others.
const attemptTimeout = 10 * time.Second

// hostGrant has either a name, which may start with "*.", or a range.
type hostGrant struct {
	namespace string
	name      string
	addresses netip.Prefix
	port      uint16 // 0 for any
}

var (
	hostName = regexp.MustCompile(`^([a-z0-9_-]+\.)*[a-z0-9_-]*[a-z_-][a-z0-9_-]*$`)

	// guarded addresses are this machine's, or give out a cloud's credentials. Neither
	// a name nor a wider range allows them, since whoever owns a name chooses its address.
	guarded = []netip.Prefix{
		netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128"),
		netip.MustParsePrefix("0.0.0.0/8"), netip.MustParsePrefix("::/128"),
		netip.MustParsePrefix("169.254.0.0/16"), netip.MustParsePrefix("fe80::/10"),
		netip.MustParsePrefix("fd00:ec2::/32"), netip.MustParsePrefix("100.100.100.200/32"),
		netip.MustParsePrefix("168.63.129.16/32"),
	}
)

// AllowHost allows a name, "*.domain", an IP address or a CIDR range, each with
// an optional ":port", to a namespace, or to all if that is empty.
func (p *Policy) AllowHost(namespace, pattern string) error {
	grant, host := hostGrant{namespace: namespace}, pattern
	if name, port, err := net.SplitHostPort(pattern); err == nil {
		if grant.port, err = parsePort(port); err != nil {
			return err
		}
		host = name
	}
	host = canonical(strings.Trim(host, "[]"))
	if ip, err := netip.ParseAddr(host); err == nil {
		ip = ip.Unmap()
		grant.addresses = netip.PrefixFrom(ip, ip.BitLen())
	} else if prefix, err := netip.ParsePrefix(host); err == nil && !prefix.Addr().Is4In6() {
		grant.addresses = prefix.Masked()
	} else if hostName.MatchString(strings.TrimPrefix(host, "*.")) {
		grant.name = host
	} else {
		return errors.New("want a name, *.domain, an IP address or a range, with or without :PORT, such as db.example.com:5432 or 10.0.0.0/24")
	}
	p.hosts = append(p.hosts, grant)
	return nil
}

func parsePort(text string) (uint16, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, errors.New("want HOST:PORT, with a port from 1 to 65535")
	}
	return uint16(port), nil
}

func canonical(host string) string { return strings.TrimSuffix(strings.ToLower(host), ".") }

// target is a host and port with the grants that could allow it.
type target struct {
	Scope
	host  string
	port  uint16
	named bool // a grant has the host's name
	// ranges are the allowed addresses on this port.
	ranges []netip.Prefix
}

func (s Scope) target(address string) (target, error) {
	host, port, err := net.SplitHostPort(address)
	t := target{Scope: s, host: canonical(host)}
	if err == nil {
		t.port, err = parsePort(port)
	}
	if err != nil {
		return t, fmt.Errorf("address %q is %w: want HOST:PORT, with a port from 1 to 65535", address, ErrRefused)
	}
	for _, grant := range s.policy.hosts {
		switch {
		case !s.covers(grant.namespace) || grant.port != 0 && grant.port != t.port:
		case grant.name == "":
			t.ranges = append(t.ranges, grant.addresses)
		case grant.name == t.host || grant.name[0] == '*' && strings.HasSuffix(t.host, grant.name[1:]):
			t.named = true
		}
	}
	ip, err := netip.ParseAddr(t.host)
	switch {
	case err == nil:
		t.named = false
		if !t.allows(ip) {
			return t, t.refusal()
		}
	case !hostName.MatchString(t.host):
		return t, fmt.Errorf("host %q is %w: it is neither a name nor an IP address", host, ErrRefused)
	case !t.named && len(t.ranges) == 0 && (!s.policy.Loopback || t.host != "localhost"):
		// Not even looked up, since a query tells the name to whoever serves its domain.
		return t, t.refusal()
	}
	return t, nil
}

func (t target) allows(ip netip.Addr) bool {
	ip = ip.Unmap().WithZone("")
	if ip.IsLoopback() && (t.policy.Loopback || t.named && t.host == "localhost") {
		return true
	}
	narrowest := 0
	if i := slices.IndexFunc(guarded, func(p netip.Prefix) bool { return p.Contains(ip) }); i >= 0 {
		narrowest = guarded[i].Bits()
	} else if t.named {
		return true
	}
	return slices.ContainsFunc(t.ranges, func(p netip.Prefix) bool { return p.Contains(ip) && p.Bits() >= narrowest })
}

func (t target) refusal() error {
	address := net.JoinHostPort(t.host, strconv.Itoa(int(t.port)))
	return t.refuse("host "+address, "allow-host", address)
}

// resolve returns those of the host's addresses that are allowed, and at least one.
func (t target) resolve(ctx context.Context) ([]netip.Addr, error) {
	if ip, err := netip.ParseAddr(t.host); err == nil {
		return []netip.Addr{ip}, nil
	}
	lookup := t.policy.lookup
	if lookup == nil {
		lookup = net.DefaultResolver.LookupNetIP
	}
	found, err := lookup(ctx, "ip", t.host)
	if err != nil {
		return nil, err
	}
	allowed := slices.DeleteFunc(slices.Clone(found), func(ip netip.Addr) bool { return !t.allows(ip) })
	switch {
	case len(allowed) > 0:
		return allowed, nil
	case t.named && len(found) > 0:
		address := netip.AddrPortFrom(found[0].Unmap(), t.port).String()
		return nil, t.refuse(fmt.Sprintf("host %s leads to %s, which", t.host, address), "allow-host", address)
	}
	return nil, t.refusal()
}

// CheckHost refuses a HOST:PORT that DialContext is sure to refuse. It uses no
// network, so it passes a name that only its addresses can allow or rule out.
func (s Scope) CheckHost(address string) error {
	_, err := s.target(address)
	return err
}

// DialContext connects over TCP to the very addresses that it has checked. Give
// it the host's name: a client that resolves names by itself loses their grants.
func (s Scope) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	if !strings.HasPrefix(network, "tcp") {
		return nil, fmt.Errorf("a %s socket is %w; give a host and a TCP port", network, ErrRefused)
	}
	t, err := s.target(address)
	if err != nil {
		return nil, err
	}
	addresses, err := t.resolve(ctx)
	if err != nil {
		return nil, err
	}
	dial := s.policy.dial
	if dial == nil {
		dial = (&net.Dialer{Timeout: attemptTimeout}).DialContext
	}
	var first error
	for _, ip := range addresses {
		conn, err := dial(ctx, network, netip.AddrPortFrom(ip.Unmap(), t.port).String())
		if err == nil {
			return conn, nil
		}
		if first == nil {
			first = err
		}
	}
	return nil, first
}
