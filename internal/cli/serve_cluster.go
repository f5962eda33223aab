package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"caudal/internal/cluster"
	"caudal/internal/node"
	"caudal/internal/replica"
	"caudal/internal/replica/transport"
	"caudal/internal/textfile"
)

const (
	defaultClusterPort = 9094
	leastRate          = 64 << 10
)

// clusterSettings are the flags that make a node one of several.
type clusterSettings struct {
	secretFile  string
	peers, join []string
}

func (s *clusterSettings) addFlags(flags *pflag.FlagSet, config *node.Config) {
	flags.StringVar(&s.secretFile, "cluster-secret-file", "", "`file` with the secret that a cluster's nodes share; opens the cluster port")
	flags.StringSliceVar(&s.peers, "peers", nil, "the cluster ports of all founding nodes, this one too, as `HOST:PORT,...`")
	flags.StringSliceVar(&s.join, "join", nil, "the cluster port of one or more members, as `HOST:PORT,...`")
	addParsed(flags, &config.Rack, parseRack, "rack", "", "`name` of the node's rack or zone; a partition's copies go to different ones")
	addParsed(flags, &config.RebuildRate, parseRate, "rebuild-rate", strings.ReplaceAll(humanize.IBytes(replica.DefaultRebuildRate), " ", ""),
		"`size` that the node sends per second to copies that are being made")
	addParsed(flags, &config.RepairAfter, durationFrom(time.Second), "repair-after", cluster.DefaultRepairAfter.String(),
		"`duration` for which a node may be down before its copies are made again on others")
}

func (s *clusterSettings) apply(config *node.Config) (err error) {
	if config.Peers, err = parseSeeds("peers", s.peers); err != nil {
		return err
	}
	if config.Join, err = parseSeeds("join", s.join); err != nil || s.secretFile == "" {
		return err
	}
	if config.ClusterSecret, err = textfile.Read(s.secretFile); err != nil {
		return fmt.Errorf("read the cluster secret: %w", err)
	}
	if _, err := transport.ParseSecret(config.ClusterSecret); err != nil {
		return fmt.Errorf("%s: %w", s.secretFile, err)
	}
	return nil
}

// parseSeeds gives each address one spelling, since founders compare their lists.
func parseSeeds(setting string, entries []string) (addresses []string, err error) {
	for _, entry := range entries {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		e, err := parseEndpoint(entry)
		if err != nil {
			return nil, fmt.Errorf("bad value %q for %s: %w", entry, setting, err)
		}
		addresses = append(addresses, net.JoinHostPort(e.host, strconv.Itoa(cmp.Or(e.port, defaultClusterPort))))
	}
	return addresses, nil
}

// endpoint is a host, with a port unless that is 0.
type endpoint struct {
	host string
	port int
}

func parseEndpoint(text string) (endpoint, error) {
	host, port, err := parseAdvertised(strings.TrimSpace(text))
	if err != nil {
		return endpoint{}, errors.New("want HOST or HOST:PORT, where others can reach HOST and the port is from 1 to 65535")
	}
	return endpoint{host, port}, nil
}

// front puts a listener behind the load balancer at e, whose port is Kafka's.
// What advertise has said of that listener stands.
func (e endpoint) front(l *node.Listener) {
	l.SingleEndpoint = true
	if l.AdvertisedHost != "" {
		return
	}
	if l.AdvertisedHost = e.host; l.Protocol == node.Kafka {
		l.AdvertisedPort = e.port
	}
}

var rackName = regexp.MustCompile(`^[[:graph:]]{1,255}$`)

func parseRack(text string) (string, error) {
	if text = strings.TrimSpace(text); !rackName.MatchString(text) {
		return "", errors.New("want up to 255 ASCII characters without spaces, such as eu-west-1a")
	}
	return text, nil
}

func parseRate(text string) (int64, error) {
	return sizeFrom(leastRate)(strings.TrimSuffix(text, "/s"))
}
