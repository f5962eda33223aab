package cli

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestSetUpFaultsNameTheirLine(t *testing.T) {
	const shop = "namespaces:\n- name: shop\n"
	aliases := shop + "  rules: &r [" + strings.Repeat("{name: a, rights: [Send]},", 400) + "]\n  hubs: [" + strings.Repeat("{rules: *r},", 1000) + "]"
	for text, want := range map[string]string{
		"":                                    `0: it declares nothing`,
		"- shop":                              `1: the file must be keys with values`,
		"namespaces: [shop, SHOP]":            `1: this namespace is declared on line 1 already`,
		"namespaces:\n- sku: Standard":        `2: `,
		shop + "\thubs: []":                   `bad YAML: found a tab character`,
		shop + "  hub:\n  - orders":           `3: an item of namespaces has the unknown key "hub"`,
		shop + "  sku: Basic":                 `3: invalid request: the SKUs are`,
		shop + "  name: again":                `3: bad YAML: mapping key "name" already defined`,
		shop + "  keys_off: no\n  keysOff: y": `4: an item of namespaces has keys_off twice`,
		shop + "  capacity: 1,5":              `3: capacity must be a whole number, not "1,5"`,
		shop + "  hubs: orders":               `3: hubs must be a list`,
		shop + "  hubs:\n  -\n":               `4: an item of hubs is empty`,
		shop + "  hubs:\n  - name: a\n    retention: 7":              `5: retention: want a duration with its unit`,
		shop + "  hubs:\n  - name: a\n    settings: {retension: 1}":  `5: there is no setting "retension"`,
		shop + "  rules:\n  - name: a\n    rights: [Write]":          `5: invalid access rule: the rights are`,
		shop + "  roles:\n  - assignee: a\n    role: Administrator":  `5: invalid request: there is no role`,
		shop + "---\nnamespaces:\n- name: till\n  allowed_ips: [10]": `6: invalid request`,
		shop + "  capacity:": `3: capacity must be given a value`,
		shop + "  roles:\n  - assignee: a\n    role: Data Owner\n    hub:":        `6: hub must be given a value`,
		shop + "  roles:\n  - {assignee: a, role: Data Owner, consumer_group: b}": `4: invalid request: a consumer group is a scope only`,
		aliases: `the file comes to more than`,
	} {
		_, err := readSetUp(strings.NewReader(text))
		placed, _ := errors.AsType[lineError](err)
		if got := fmt.Sprintf("%d: %v", placed.line, err); err == nil || !strings.Contains(got, want) {
			t.Errorf("%.80q gave %s; want %s", text, got, want)
		}
	}
}

func TestSetUpsAsPeopleSaveThem(t *testing.T) {
	const clean = "namespaces:\n- name: shop\n  keys_off: true\n  hubs:\n  - {name: a, partitions: 10, retention: 1d}\n"
	for _, text := range []string{
		clean,
		"\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n\r\n"),
		"---\n" + clean + "---\n",
		"Namespaces:\n- Name: SHOP\n  Keys-Off: Yes\n  hubs:\n  - {<<: {partitions: '010'}, name: a, retention: 24h}\n",
		`{"namespaces": [{"name": "shop", /* why */ "keysOff": true, "hubs": [{"name": "a", "partitions": 10, "settings": {"retention.ms": 86400000}},]}]}`,
	} {
		read, err := readSetUp(strings.NewReader(text))
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		n, hub := read[0], read[0].Hubs[0]
		if got := fmt.Sprintln(n.Name, *n.KeysOff, hub.Name, *hub.Partitions, hub.Settings); got != "shop true a 10 map[retention.ms:86400000]\n" {
			t.Errorf("%q gave %s", text, got)
		}
	}
}
