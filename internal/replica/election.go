package replica

import (
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
)

const (
	// One voter stands at once, so that votes do not split. The others give it this long.
	headStart = 600 * time.Millisecond
	// A vote takes two syncs, which a new election would throw away.
	votingTime   = time.Second
	longestPause = 5 * time.Second
)

// search is the state of a replica that knows no leader.
type search struct {
	next  time.Time
	tries int
}

func (r *Replica) postpone(by time.Duration) {
	jitter := time.Duration(r.host.random.Int64N(int64(by/2 + 1)))
	if at := r.host.now.Add(by + jitter); at.After(r.search.next) {
		r.search.next = at
	}
}

// forgetLeader lets a follower vote again.
func (r *Replica) forgetLeader() {
	if r.node.BasicStatus().RaftState == raft.StateFollower {
		_ = r.node.ForgetLeader() // It cannot fail.
		r.leader = 0
		r.seekLeader()
	}
}

// lostLeader is told by Raft, which may have learnt of an election in progress.
func (r *Replica) lostLeader(state raft.StateType) {
	if state == raft.StateCandidate {
		r.postpone(votingTime)
	}
	r.host.wake(r)
}

// seekLeader starts a search over, since something has changed in its favour.
func (r *Replica) seekLeader() {
	r.host.activate(r)
	if status := r.node.BasicStatus(); status.Lead != 0 || status.RaftState == raft.StateCandidate {
		return
	}
	r.search = search{}
	r.ask()
	if r.isFirstChoice() {
		r.campaign()
	} else {
		r.postpone(headStart)
	}
	r.host.wake(r)
}

// tickSearch reports whether there is anyone to look for.
func (r *Replica) tickSearch() (waits bool) {
	if r.recoverAlone(); r.log.Installing() || r.host.now.Before(r.search.next) {
		return true
	}
	if !r.isLoneVoter() && !slices.ContainsFunc(r.others(), r.host.isUp) {
		// No event tells an empty replica that its leader has been announced.
		return len(r.log.Members().Voters) == 0
	}
	r.ask()
	r.campaign()
	r.postpone(min(TickInterval/2<<min(r.search.tries, 6), longestPause))
	r.search.tries++
	return true
}

// ask makes a sleeping leader speak up, and tells followers that this replica is not their leader.
func (r *Replica) ask() {
	m := raftpb.Message{Type: msgAsk, Term: r.node.BasicStatus().Term}
	if !has(r.log.Members().Voters, r.id) {
		m.Commit = r.log.Applied()
		m.LogTerm, _ = r.log.Term(m.Commit) // It is 0 for an empty log, which vouches for nothing.
	}
	for _, id := range r.others() {
		m.To = uint64(id)
		r.send(&m)
	}
}

// learnCommit takes the word of a replica that cannot stand. It may have lost its vote by a change whose commit a power
// cut has made this one forget. This one would then need that vote for ever, and be refused it if the other's log is longer.
func (r *Replica) learnCommit(m *raftpb.Message) {
	status := r.node.BasicStatus()
	if m.Commit <= status.Commit || status.Lead != 0 || status.RaftState == raft.StateCandidate || r.log.Installing() {
		return
	}
	if term, err := r.log.Term(m.Commit); err != nil || term != m.LogTerm {
		return
	}
	// Only a leader's message moves Raft's commit index. An empty append does, if the entry before it matches.
	r.step(raftpb.Message{Type: raftpb.MsgApp, From: m.From, Term: status.Term, Index: m.Commit, LogTerm: m.LogTerm, Commit: m.Commit})
	_ = r.node.ForgetLeader() // It cannot fail.
	r.settle()
	r.seekLeader()
}

// isFirstChoice reports whether this is the first voter, in the plan's order, whose node is up.
func (r *Replica) isFirstChoice() bool {
	voters := r.log.Members().Voters
	for _, id := range slices.Concat(r.plan.Voters, toIDs(voters)) {
		if has(voters, id) && (id == r.id || (r.host.isUp(id) && !r.host.peers[id.Node()].draining)) {
			return id == r.id && (!r.damaged || len(voters) == 1)
		}
	}
	return false
}

func (r *Replica) quorumIsUp() bool {
	voters, up := r.log.Members().Voters, 0
	for _, id := range toIDs(voters) {
		if id == r.id || r.host.isUp(id) {
			up++
		}
	}
	return up >= majority(len(voters))
}

// campaign starts with a pre-vote, which disturbs nobody.
func (r *Replica) campaign() {
	stands := has(r.log.Members().Voters, r.id) && r.quorumIsUp() && !r.host.draining
	if r.isLoneVoter() {
		// It waits for its disk alone, however slow that is.
		stands = r.node.BasicStatus().RaftState == raft.StateFollower
	}
	if stands {
		_ = r.node.Campaign() // It cannot fail.
		r.host.activate(r)
	}
}

func (r *Replica) answeredCandidate(answer *raftpb.Message) {
	status := r.node.BasicStatus()
	switch {
	case status.Lead != 0:
	case !answer.Reject && answer.Type == raftpb.MsgVoteResp:
		r.postpone(votingTime)
	case !answer.Reject:
		r.postpone(headStart)
	case answer.Type == raftpb.MsgPreVoteResp && status.RaftState == raft.StateFollower:
		// This log is the longer one, so waiting for the candidate is useless.
		r.campaign()
	}
}

// asked answers a replica that looks for its leader.
func (r *Replica) asked(m *raftpb.Message) {
	r.learnCommit(m)
	from, status := ID(m.From), r.node.BasicStatus()
	switch {
	case r.lead != nil:
		if f := r.lead.follower(from); f != nil {
			f.absent = false
			r.doubt(f)
		}
	case m.Type == msgStillLeading:
		r.send(&raftpb.Message{Type: msgAsk, To: m.From, Term: status.Term})
	case status.Lead == m.From && m.Term >= status.Term:
		r.forgetLeader()
	case status.Lead == 0 && status.RaftState == raft.StatePreCandidate && r.isFirstChoice():
		// The other may have been opened, or have lost its leader, only after the pre-vote.
		r.campaign()
	}
}
