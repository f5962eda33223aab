package monitor

// MirrorFigures is for those of a topic's partitions that the node mirrors.
type MirrorFigures struct {
	Namespace, Mirror, Topic string
	LagEvents, MissedEvents  int64
	LagSeconds               float64
	Failing                  int
}

func (s *Service) mirrors(scope Scope) (all []MirrorFigures) {
	at := map[MirrorFigures]int{}
	for _, status := range s.Mirrors() {
		if !scope.has(status.Namespace) {
			continue
		}
		name := MirrorFigures{Namespace: status.Namespace, Mirror: status.Mirror, Topic: status.Topic}
		if _, seen := at[name]; !seen {
			at[name], all = len(all), append(all, name)
		}
		f := &all[at[name]]
		f.LagEvents, f.MissedEvents, f.LagSeconds = f.LagEvents+status.LagEvents, f.MissedEvents+status.MissedEvents, max(f.LagSeconds, status.LagSeconds)
		if status.Problem != "" {
			f.Failing++
		}
	}
	return all
}
