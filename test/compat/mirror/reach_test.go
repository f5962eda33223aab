package mirror

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyAllowedHostsAreDialled(t *testing.T) {
	t.Parallel()
	// The source sends its clients on to a third server, which the operator has not allowed.
	third := start(t, "--dev")
	source := start(t, "--dev", "--advertise", "kafka="+third.Listeners["kafka"])
	s := start(t, "--allow-host", source.Listeners["kafka"])

	_, err := s.try("mirror", "create", "third", "--source", third.Listeners["kafka"], "--topics", ".*")
	require.ErrorContains(t, err, "--allow-host")
	s.caudal("mirror", "create", "sent-on", "--source", source.Listeners["kafka"], "--topics", ".*")
	require.Contains(t, s.caudal("mirror", "describe", "sent-on"), "--allow-host")
}
