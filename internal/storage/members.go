package storage

import (
	"github.com/twmb/franz-go/pkg/kbin"
	"go.etcd.io/raft/v3/raftpb"
)

// ReplicaID names a replica, and is its Raft id. It is unique in the cluster and
// never reused. Its low bits name its node, so a message needs no other address.
type ReplicaID uint64

const nodeBits = 16

// NewReplicaID joins a node, from 1 to 65,535, and a serial number.
func NewReplicaID(node int32, serial uint64) ReplicaID {
	return ReplicaID(serial<<nodeBits | uint64(node))
}

// Node is the node that holds the replica.
func (id ReplicaID) Node() int32 { return int32(id & (1<<nodeBits - 1)) }

// Serial tells the replicas of one node apart.
func (id ReplicaID) Serial() uint64 { return uint64(id) >> nodeBits }

// Members is a group's membership at a log's applied index.
type Members struct {
	raftpb.ConfState
	// Plan is the version of the plan behind the last change, or 0 before the first.
	Plan uint64
	// Moving means that the plan needs more changes.
	Moving bool
}

// Members returns the membership, which the caller must not change.
func (l *Log) Members() Members { return l.members }

// SetMembers records what the entry that was just applied has made of the membership.
func (l *Log) SetMembers(members Members) {
	l.members = members
	l.changed()
}

// ForceMembers records a membership that no entry stands behind. It is durable
// no later than the next append.
func (l *Log) ForceMembers(members Members) {
	l.SetMembers(members)
	next := &l.store.next
	next.records = appendMembers(appendNumbers(next.records, membersRecord, uint64(l.id)), members)
}

func appendMembers(dst []byte, members Members) []byte {
	encoded, _ := members.Marshal() // It cannot fail.
	return kbin.AppendBool(appendNumbers(kbin.AppendVarintBytes(dst, encoded), members.Plan), members.Moving)
}

func readMembers(r *kbin.Reader) (members Members, err error) {
	err = members.Unmarshal(r.VarintBytes())
	members.Plan, members.Moving = readNumber(r), r.Bool()
	return members, err
}
