package node

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
)

// The names of the standard listeners, as node.json spells them.
const (
	Kafka    = "kafka"
	KafkaTLS = "kafka_tls"
	HTTP     = "http"
	HTTPS    = "https"
	AMQP     = "amqp"
	AMQPTLS  = "amqp_tls"
	// Health answers only the probes, where the Event Hubs emulator does. It is not among the StandardListeners.
	Health = "health"
	// Cluster is for other nodes, and not among the StandardListeners.
	Cluster = "cluster"
)

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// Listener is a port to open.
type Listener struct {
	Name string
	// Protocol is Kafka, HTTP, AMQP, Health or Cluster.
	Protocol string
	TLS      bool
	// Port is any free port if 0.
	Port int
	// AdvertisedHost and AdvertisedPort are where clients reach this listener,
	// if that is not Config.Advertise and the port itself.
	AdvertisedHost string
	AdvertisedPort int
	// SingleEndpoint says that the advertised address leads to any of the nodes.
	SingleEndpoint bool
}

// StandardListeners returns Kafka, HTTP and AMQP, plain and over TLS, on free ports.
func StandardListeners() []Listener {
	return []Listener{
		{Name: Kafka, Protocol: Kafka},
		{Name: KafkaTLS, Protocol: Kafka, TLS: true},
		{Name: HTTP, Protocol: HTTP},
		{Name: HTTPS, Protocol: HTTP, TLS: true},
		{Name: AMQP, Protocol: AMQP},
		{Name: AMQPTLS, Protocol: AMQP, TLS: true},
	}
}

// Advertised is the address that clients are sent to.
func (l Listener) Advertised() string {
	return net.JoinHostPort(l.AdvertisedHost, strconv.Itoa(l.AdvertisedPort))
}

// port is an open listener, with nothing left to default.
type port struct {
	Listener
	socket net.Listener
}

// listen opens every port. It runs before recovery so that a taken port is
// reported at once; clients that arrive meanwhile wait in the backlog.
func (n *Node) listen() error {
	host, err := n.config.advertisedHost()
	if err != nil {
		return err
	}
	network := "tcp"
	if n.config.Bind.Is4() {
		network = "tcp4" // or Go would widen 0.0.0.0 to IPv6 as well
	}
	for _, l := range n.config.Listeners {
		address := net.JoinHostPort(n.config.Bind.String(), strconv.Itoa(l.Port))
		socket, err := net.Listen(network, address)
		if err != nil {
			return fmt.Errorf("open the %s port: %w", l.Name, err)
		}
		n.onClose(func() error {
			_ = socket.Close() // a server that took it over has closed it already
			return nil
		})
		l.Port = socket.Addr().(*net.TCPAddr).Port
		l.AdvertisedHost = cmp.Or(l.AdvertisedHost, host)
		l.AdvertisedPort = cmp.Or(l.AdvertisedPort, l.Port)
		n.ports = append(n.ports, port{l, socket})
		if n.config.Listening != nil {
			n.config.Listening(l.Name, socket.Addr())
		}
	}
	return nil
}

func (c *Config) advertisedHost() (string, error) {
	switch {
	case c.Advertise != "":
		return c.Advertise, nil
	case !c.Bind.IsUnspecified():
		return c.Bind.String(), nil
	}
	host, err := os.Hostname()
	if err != nil {
		return "", fmt.Errorf("find this machine's name (set advertise instead): %w", err)
	}
	return strings.ToLower(host), nil
}

// localAddress is where a program on this machine reaches the port.
func (n *Node) localAddress(p port) string {
	ip := n.config.Bind
	if ip.IsUnspecified() {
		ip = loopback
	}
	return net.JoinHostPort(ip.String(), strconv.Itoa(p.Port))
}

// ownHosts lists the names and addresses by which clients know this node.
func (n *Node) ownHosts() []string {
	hosts := []string{"localhost", loopback.String(), netip.IPv6Loopback().String()}
	if !n.config.Bind.IsUnspecified() {
		hosts = append(hosts, n.config.Bind.WithZone("").String())
	}
	if n.config.Advertise != "" {
		hosts = append(hosts, n.config.Advertise)
	}
	for _, p := range n.ports {
		if p.Protocol != Cluster {
			hosts = append(hosts, p.AdvertisedHost)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// findPort returns the first port of a kind.
func (n *Node) findPort(protocol string, tls bool) (port, bool) {
	for _, p := range n.ports {
		if p.Protocol == protocol && p.TLS == tls {
			return p, true
		}
	}
	return port{}, false
}

// Listeners returns the open listeners with their real and advertised ports.
func (n *Node) Listeners() []Listener {
	listeners := make([]Listener, len(n.ports))
	for i, p := range n.ports {
		listeners[i] = p.Listener
	}
	return listeners
}
