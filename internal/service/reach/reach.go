// Package reach decides which of the server's folders, and which hosts, the
// connectors and mirrors of a namespace may use.
//
// Nothing is allowed until the operator allows it. A refusal is ErrRefused, and
// names the flag that would lift it. The checks are made on what is really
// opened or connected to, so a link, a ".." or a changed DNS answer leads
// nowhere else, and the node's data folder is closed whatever is allowed.
//
// A Policy is filled before the node starts. After that it and its Scopes may
// be used concurrently.
package reach

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
)

// ErrRefused is wrapped by every refusal. Trying again does not help.
var ErrRefused = errors.New("not allowed")

// Policy is what the operator allowed. The zero value allows nothing.
type Policy struct {
	// Loopback allows localhost and the loopback addresses to every namespace.
	Loopback bool
	// DataDir is never reachable, even inside an allowed folder.
	DataDir string

	folders []folderGrant
	hosts   []hostGrant

	// Tests replace the resolver and the network.
	lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)
	dial   func(ctx context.Context, network, address string) (net.Conn, error)
}

// Scope is a policy as it applies to one namespace. The zero value allows nothing.
type Scope struct {
	policy    Policy
	namespace string
}

// For returns what a namespace may reach.
func (p Policy) For(namespace string) Scope { return Scope{p, namespace} }

// covers tells whether a grant to a namespace, or to all if empty, is this scope's.
func (s Scope) covers(grantee string) bool { return grantee == "" || grantee == s.namespace }

func (s Scope) refuse(what, flag, value string) error {
	return fmt.Errorf("%s is %w; the operator can allow it with: caudal serve --%s %s=%s", what, ErrRefused, flag, s.namespace, value)
}
