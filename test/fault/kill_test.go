package fault

import (
	"math/rand/v2"
	"testing"

	"caudal/test/harness"
)

func TestKilledServerKeepsWhatItAcknowledged(t *testing.T) {
	t.Parallel()
	kills := 3
	if *campaignLength > 0 {
		kills = 8
	}
	server, err := harness.Start(ordinaryBinary(t), t.TempDir(), serverArgs(t)...)
	must(t, err)
	newWatcher(t, server)
	c := startTraffic(t, workload{addresses: []string{server.Listeners["kafka"]}, unpaced: true})
	must(t, c.progress(1))
	rng := rand.New(rand.NewPCG(*seed, 0))
	for range kills {
		must(t, server.Kill())
		must(t, server.Restart())
		must(t, c.progress(1+rng.IntN(3)))
	}
	must(t, c.verify())
	must(t, server.Stop())
}
