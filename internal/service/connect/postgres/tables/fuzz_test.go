package tables

import (
	"testing"

	"caudal/internal/service/connect/postgres/database"
)

func FuzzOptions(f *testing.F) {
	f.Add("jdbc:postgresql://[::1]:5433/shop?sslmode=require")
	f.Add("${source.schema}.copy_of_${topic}")
	f.Fuzz(func(t *testing.T, text string) {
		var server database.Server
		if readURL(text, &server) == nil && (server.Host == "" || server.Database == "") {
			t.Errorf("it names the host %q and the database %q", server.Host, server.Database)
		}
		if name, err := readFormat(text); err == nil && name.table == "" {
			t.Error("it names no table")
		}
	})
}
