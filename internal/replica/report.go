package replica

// Report is a replica at one moment, for people and for recovery.
type Report struct {
	Term uint64
	// LastTerm and LastIndex describe the last durable entry. The larger pair is the more complete log.
	LastTerm, LastIndex uint64
	Applied             uint64
	Voters, Learners    []ID
	// Followers is set at the leader only.
	Followers []Follower
}

// Follower is another member, as its leader sees it.
type Follower struct {
	ID     ID
	Match  uint64
	InSync bool
	// Rebuilding means that it is being sent an image of at most TotalBytes.
	Rebuilding            bool
	SentBytes, TotalBytes int64
}

// Report returns the zero value on a closed host.
func (r *Replica) Report() (report Report) {
	_ = r.host.do(func() {
		members := r.log.Members()
		report = Report{
			Term: r.node.BasicStatus().Term, Applied: r.log.Applied(),
			Voters: toIDs(members.Voters), Learners: toIDs(members.Learners),
		}
		// The log has its own last entry.
		report.LastIndex, _ = r.log.LastIndex()
		report.LastTerm, _ = r.log.Term(report.LastIndex)
		if r.lead == nil {
			return
		}
		for _, f := range r.lead.followers {
			follower := Follower{ID: f.id, Match: f.match, InSync: f.inSync}
			if f.image != nil {
				follower.Rebuilding, follower.SentBytes, follower.TotalBytes = true, f.sentBytes, f.image.Bytes
			}
			report.Followers = append(report.Followers, follower)
		}
	})
	return report
}
