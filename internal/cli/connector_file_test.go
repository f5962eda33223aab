package cli

import (
	"maps"
	"strings"
	"testing"

	"caudal/internal/service/connect/api"
)

func TestEveryFormOfAConnectorFileGivesTheSameSettings(t *testing.T) {
	const properties = "# a comment\nname = a\ntopics: x,\\\n   y \n\nsecret=${p\\u00e9}#=\ntasks.max 9007199254740993\n"
	const settings = `{"name": "a", "topics": "x,y", "secret": "${pé}#=", "tasks.max": 9007199254740993}`
	want := api.Config{"name": "a", "topics": "x,y", "secret": "${pé}#=", "tasks.max": "9007199254740993"}
	for _, text := range []string{
		properties, "\uFEFF" + strings.ReplaceAll(properties, "\n", "\r\n"), strings.TrimSpace(properties),
		settings, "\uFEFF\r\n" + `{"Name": "a", /* a comment */ "config": ` + settings + `, "tasks": [], "type": "sink",}`,
	} {
		if got, err := readConnectorFile("-", strings.NewReader(text)); err != nil || !maps.Equal(got.Config, want) {
			t.Errorf("%q gave %v, %v", text, got.Config, err)
		}
	}
	for text, want := range map[string]string{
		`{"a": "1", "a": "2"}`:                  `sets "a" twice`,
		`{"password": hush}`:                    "not JSON at line 1, column 14",
		`{"config": {}, "initial-state": "x"}`:  `unknown field "initial-state"`,
		`{"topics": ["a"]}`:                     `"topics" must be a string`,
		"a=caf\xe9":                             "save it as UTF-8",
		strings.Repeat("a", maxConnectorFile+1): "more than",
	} {
		if _, err := readConnectorFile("-", strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%.40q: got %v; want %s", text, err, want)
		}
	}
}

func TestReachFlags(t *testing.T) {
	folder := t.TempDir()
	config, _, err := settingsCase{environ: "CAUDAL_ALLOW_HOST=Shop=db.test:5432,*.hooks.test", file: "allow-folder: {shop: '" + folder + "'}"}.resolve(t)
	if err != nil {
		t.Fatal(err)
	}
	for namespace, own := range map[string]bool{"shop": true, "bank": false} {
		scope := config.Reach.For(namespace)
		if scope.CheckHost("a.hooks.test:1") != nil || (scope.CheckHost("db.test:5432") == nil) != own || (scope.CheckFile(folder+"/a") == nil) != own {
			t.Errorf("%s reaches other places than the flags name", namespace)
		}
	}
	for _, args := range []string{"--allow-host =db.test", "--allow-host http://db.test", "--allow-folder shop=", "--allow-folder " + folder + "/absent"} {
		if _, _, err := (settingsCase{args: args}).resolve(t); err == nil || !strings.Contains(err.Error(), "for allow-") {
			t.Errorf("%s: got %v", args, err)
		}
	}
}
