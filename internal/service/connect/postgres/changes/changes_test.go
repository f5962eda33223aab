package changes

import (
	"testing"

	"github.com/stretchr/testify/require"

	"caudal/internal/service/connect/plugin"
	"caudal/internal/service/reach"
)

func TestSettingsAreRefusedByName(t *testing.T) {
	for name, value := range map[string]string{
		"database.hostname": "db.example", "table.include.list": "a)|(b", "schema.exclude.list": "other",
		"message.key.columns": "public.orders", "skipped.operations": "c,x", "database.sslrootcert": "-----BEGIN nothing",
	} {
		config := plugin.Config{"database.hostname": "localhost", "database.port": "5432", "database.sslmode": "require", "schema.include.list": "public"}
		env := plugin.Env{Config: config, Reach: reach.Policy{Loopback: true}}
		require.NoError(t, Plugin().Check(env))
		config[name] = value
		require.ErrorContains(t, Plugin().Check(env), name+": ")
	}
}

func TestAMessageThatIsCutShortIsAnError(t *testing.T) {
	insert := append(append([]byte{'w'}, make([]byte, 24)...), "I\x00\x00\x00\x01N\x00\x01t\x00\x00\x00\x02ab"...)
	_, _, err := parseLogData(insert)
	require.NoError(t, err)
	for length := range insert {
		_, _, err := parseLogData(insert[:length:length])
		require.Error(t, err, length)
	}
	for _, boast := range []string{"T\xff\xff\xff\xff\x00", "U\x00\x00\x00\x01O\x00\x00N\x00\x01b\xff\xff\xff\xff"} {
		require.False(t, holdsWhatItClaims([]byte(boast)), "%q", boast)
	}
}
