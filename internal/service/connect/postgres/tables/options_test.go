package tables

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"caudal/internal/service/connect/plugin"
	"caudal/internal/service/reach"
)

func TestSettingsAreRefusedByName(t *testing.T) {
	for setting, reason := range map[string]string{
		"connection.url=postgresql://shop:sesame@localhost/db":       "connection.url: give the user",
		"connection.url=postgresql://localhost/db?password=sesame":   "connection.url: give the user",
		"connection.url=postgresql://shop:sesame#@localhost/db":      "connection.url: want",
		"connection.url=postgresql://localhost/db?sslrootcert=a.pem": `"sslrootcert" is not supported`,
		"connection.url=postgresql:///db?host=/tmp":                  "connection.url: want",
		"connection.url=jdbc:mysql://localhost/db":                   "connection.url: want",
		"connection.url=postgresql://db.example/db":                  "--allow-host",
		"connection.url=postgresql://localhost/db?sslmode=verify-ca": "connection.sslrootcert: ",
		"table.name.format=a.b.c":                                    "table.name.format: want",
		"table.name.format=${source.db}":                             "table.name.format: want",
		"insert.mode=upsert":                                         "primary.key.mode: ",
		"delete.enabled=true":                                        "primary.key.mode: ",
		"primary.key.mode=record_value":                              "primary.key.fields: ",
	} {
		config := plugin.Config{"connection.url": "jdbc:postgresql://localhost/db", "primary.key.mode": "none"}
		env := plugin.Env{Config: config, Reach: reach.Policy{Loopback: true}}
		require.NoError(t, Plugin().Check(env))
		name, value, _ := strings.Cut(setting, "=")
		config[name] = value
		err := Plugin().Check(env)
		require.ErrorContains(t, err, reason, setting)
		require.NotContains(t, err.Error(), "sesame")
	}
}
