// Package broker is the one door to a node's data. Every protocol logs its
// client in to get a Session, whose methods stay inside the client's namespace.
// Each first checks the client's rights, unless it only names something or is for a service.
//
// Everything here is safe for concurrent use.
package broker

import (
	"log/slog"
	"sync"

	"caudal/internal/audit"
	"caudal/internal/cluster"
	"caudal/internal/coordinator/group"
	"caudal/internal/coordinator/ledger"
	"caudal/internal/peer"
	"caudal/internal/quota"
	"caudal/internal/record"
)

// Options are what New needs.
type Options struct {
	Cluster *cluster.Cluster
	Groups  *group.Service
	// PeerMemory bounds the events that this node holds for other nodes' clients.
	PeerMemory int64
	// Dev admits anonymous clients and the emulator's key, creates topics on
	// first use, and caps a replication factor at the number of nodes.
	Dev bool
	// ListedHubsOnly keeps Dev from creating hubs and their consumer groups on first use.
	ListedHubsOnly bool
	// DefaultPartitions is for a topic that is created without a number. 0 means 1.
	DefaultPartitions int32
	Login             LoginOptions
	Units             UnitOptions
	Audit             AuditOptions
	Logger            *slog.Logger
}

// Broker admits clients. It stores nothing.
type Broker struct {
	cluster           *cluster.Cluster
	router            *peer.Router
	confirmer         *confirmer
	sideConfirmer     *confirmer // is not paced, or a connection could commit only 100 times a second
	trim              *peer.Method[record.Offset, record.Offset]
	groups            groupMethods
	transactions      transactions
	crowded           sync.Map // has each namespaceShard that has said so
	ledger            *ledger.Ledger
	tenants           tenants
	logins            logins
	meters            meters
	auditor           *audit.Log
	topicChecks       []TopicCheck
	groupGuards       []groupGuard
	batchCheck        BatchCheck
	quotas            quotas
	changes           quota.Buckets[string] // by namespace
	hubCalls          hubCalls
	turns             turns
	dev               bool
	listedHubsOnly    bool
	defaultPartitions int32
	logger            *slog.Logger
}

// New returns a broker over parts that the caller opens and closes. Serve must follow.
func New(o Options) *Broker {
	router := peer.NewRouter(o.Cluster, o.PeerMemory)
	b := &Broker{
		cluster: o.Cluster, router: router, groups: registerGroupMethods(router, o.Groups),
		confirmer:     newConfirmer(func() bool { return len(o.Cluster.View().Members()) > 1 }, o.Cluster.Sync),
		sideConfirmer: newConfirmer(func() bool { return false }, o.Cluster.Sync),
		trim:          peer.Register(router, "trim", trim),
		dev:           o.Dev, defaultPartitions: max(o.DefaultPartitions, 1), logger: o.Logger,
		listedHubsOnly: o.ListedHubsOnly,
	}
	b.registerHubCalls()
	b.openTransactions()
	b.ledger = ledger.Open(o.Cluster, router, o.Logger)
	b.auditor = audit.Open(o.Cluster, router, o.Audit, o.Logger)
	b.meters.groups = o.Groups
	b.openMeters(o.Units)
	b.openLogins(o.Login)
	b.openTenants()
	return b
}

// Close stops the broker's own work. Call it once no session is in use.
func (b *Broker) Close() {
	b.closeTenants()
	b.closeLogins()
	b.closeMeters()
	b.auditor.Close()
	b.ledger.Close()
	b.closeTransactions()
}

// NodeID is this node's id, which Kafka calls the broker id.
func (b *Broker) NodeID() int32 { return b.cluster.Self() }

// Nodes returns the cluster's members in order of id.
func (b *Broker) Nodes() []cluster.Node { return b.cluster.View().Members() }

// LiveNodes returns those of them that are up.
func (b *Broker) LiveNodes() []cluster.Node { return b.cluster.Live() }

// Controller is the node that leads the metadata, or cluster.NoNode.
func (b *Broker) Controller() int32 { return b.cluster.Controller() }

// ClusterID names the cluster for as long as its data lasts.
func (b *Broker) ClusterID() string { return b.cluster.View().ClusterID.String() }

// RootKey returns the credential that has every right in the default namespace.
func (b *Broker) RootKey() (name, key string) {
	root := b.cluster.View().Rule(cluster.DefaultNamespace, "", cluster.RootRule)
	return root.Name, root.Keys[cluster.PrimaryKey]
}
