package transform

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"caudal/internal/service/connect/plugin"
	"caudal/internal/service/connect/render"
)

func order() plugin.Record {
	return plugin.Record{
		Topic: "orders", Partition: 2, Offset: 1<<53 + 1, Time: time.UnixMilli(1767225600123),
		Key:     plugin.Data{Value: "k"},
		Value:   plugin.Data{Value: json.RawMessage(`{"id":9007199254740993,"price":2.5,"n":3,"card":"4111","tags":["a","b"],"wide":0.12345678901234567890123}`)},
		Headers: []plugin.Header{{Key: "trace", Value: []byte("old")}, {Key: "trace", Value: []byte("t1")}, {Key: "drop"}, {Key: "raw", Value: []byte{0xff}}},
	}
}

func evaluate(t require.TestingT, expression string, r plugin.Record) (string, error) {
	transform, err := New(plugin.Config{valueSetting: expression})
	require.NoError(t, err, expression)
	if _, err = transform(&r); err != nil {
		return "", err
	}
	text, err := render.JSON(r.Value)
	return string(text), err
}

func TestExpressions(t *testing.T) {
	for expression, want := range map[string]string{
		`[key in ["k"], "n" in value, value.tags == ["a", "b"], key != topic, "%d".format([value.id])]`: `[true,true,true,true,"9007199254740993"]`,
		`value.id + 1`: `9007199254740994`,
		`[topic, partition, offset, time, key, headers]`:                      `["orders",2,9007199254740993,"2026-01-01T00:00:00.123Z","k",{"drop":null,"raw":"/w==","trace":"t1"}]`,
		`value.without(["card", "tags"]).merge({"n": value.n * 2})`:           `{"id":9007199254740993,"n":6,"price":2.5,"wide":0.12345678901234567890123}`,
		`[value.price * double(value.n), value.price > 2, value.n == 3.0]`:    `[7.5,true,true]`,
		`[double(value.wide) < 1, string(value.wide), value.wide == null]`:    `[true,"0.12345678901234567890123",false]`,
		`json.parse(json.encode({"id": value.id})).id`:                        `9007199254740993`,
		`[value.?absent.orValue("none"), value.?absent, has(value.card)]`:     `["none",null,true]`,
		`value.tags.map(t, t.upperAscii()).join("+").replace("+", "<")`:       `"A<B"`,
		`[value.tags.join(), "abc".indexOf("c"), "a,b".split(",")]`:           `["ab",2,["a","b"]]`,
		`[regex.replace(value.card, "\\d", "*"), regex.extract(topic, "r.")]`: `["****","rd"]`,
		`cel.bind(n, value.n, [math.greatest(n, 7), base64.encode(b"a")])`:    `[7,"YQ=="]`,
		`time - timestamp("2026-01-01T00:00:00Z")`:                            `"0.123s"`,
	} {
		got, err := evaluate(t, expression, order())
		require.NoError(t, err, expression)
		require.Equal(t, want, got, expression)
	}
}

func TestEveryStepSeesTheRecordAsItArrived(t *testing.T) {
	transform, err := New(plugin.Config{
		filterSetting: `value == null || value.n > 2`, valueSetting: `value.card`, keySetting: `value == null ? key : value.id`,
		topicSetting: `topic + "." + key`, headersSetting: `{"trace": headers.trace + "!", "drop": null, "n": partition, "empty": ""}`,
	})
	require.NoError(t, err)
	r := order()
	keep, err := transform(&r)
	require.NoError(t, err)
	require.True(t, keep)
	require.Equal(t, []any{"orders.k", int64(1<<53 + 1), "4111"}, []any{r.Topic, r.Key.Value, r.Value.Value})
	require.Equal(t, []plugin.Header{{Key: "raw", Value: []byte{0xff}}, {Key: "empty", Value: []byte{}}, {Key: "n", Value: []byte("2")}, {Key: "trace", Value: []byte("t1!")}}, r.Headers)

	r = order()
	r.Value = plugin.Data{}
	keep, err = transform(&r)
	require.True(t, keep && err == nil && r.Value.Value == nil, "a tombstone stays one: %v", err)

	r.Value.Value = map[string]any{"n": json.Number("1")}
	keep, err = transform(&r)
	require.True(t, !keep && err == nil, err)

	r = order()
	r.Headers = nil
	before := r
	_, err = transform(&r)
	require.ErrorContains(t, err, "transform.headers: no such key: trace")
	require.Equal(t, before, r)
}

func TestNumbersPassUnchanged(t *testing.T) {
	transform, err := New(plugin.Config{valueSetting: `value.merge({})`})
	require.NoError(t, err)
	rapid.Check(t, func(t *rapid.T) {
		number := rapid.OneOf(
			rapid.Map(rapid.Int64(), func(n int64) string { return fmt.Sprint(n) }),
			rapid.Map(rapid.Uint64(), func(n uint64) string { return fmt.Sprint(n) }),
			rapid.StringMatching(`-?[1-9][0-9]{0,30}`), rapid.StringMatching(`-?[1-9][0-9]{0,18}\.[0-9]{0,20}[1-9]`), rapid.StringMatching(`1e-?[4-9][0-9]{2,8}`),
		).Draw(t, "number")
		text := `{"n":` + number + `}`
		r := plugin.Record{Value: plugin.Data{Value: json.RawMessage(text)}}
		_, err := transform(&r)
		require.NoError(t, err)
		got, err := render.JSON(r.Value)
		require.NoError(t, err)
		require.Equal(t, text, string(got))
	})
}

func TestMistakesAreFoundAtCreation(t *testing.T) {
	for _, c := range [][3]string{
		{filterSetting, "valeu == key", "line 1, column 1: undeclared reference to 'valeu'"},
		{filterSetting, "value.n >", "Syntax error"},
		{filterSetting, "offset", "it gives int, and must give true or false"},
		{filterSetting, `topic.matches("(")`, "invalid matches argument"},
		{filterSetting, `topic.matches("(a|bc){300}")`, "size"},
		{topicSetting, "[topic]", "must give a topic's name"},
		{headersSetting, "topic", "must give a map"},
		{valueSetting, strings.Repeat("[", 100) + strings.Repeat("]", 100), "recursion limit"},
		{valueSetting, `"` + strings.Repeat("a", maxLength) + `"`, "limit"},
	} {
		transform, err := New(plugin.Config{c[0]: c[1]})
		require.Nil(t, transform)
		require.ErrorContains(t, err, c[0]+": ")
		require.ErrorContains(t, err, c[2])
	}
	transform, err := New(plugin.Config{"file": "a"})
	require.True(t, transform == nil && err == nil)
}

func TestRecordsThatCannotBeHandled(t *testing.T) {
	doubling := "key"
	for range 25 {
		doubling = "cel.bind(key, [key, key, key, key], " + doubling + ")"
	}
	long := order()
	long.Key.Value = strings.Repeat("a", 500_000)
	for expression, want := range map[string]string{
		`value.price * value.n`:                     "double(x)",
		`value.id * value.id`:                       "overflow",
		`value.wide > 0`:                            "no such overload",
		`json.parse("{} {}")`:                       "not JSON",
		`key.split("", 99).map(c, size(key + key))`: "cost limit",
		`{1: 2}`:                                           "keys must be text",
		`type(key)`:                                        "cannot be part of a record",
		`key.replace("", key)`:                             "too large",
		`key.split("", 1000).join(key)`:                    "too large",
		`key.indexOf(key.substring(9000))`:                 "cost limit",
		`regex.replace(key, "a*b|a", "")`:                  "too large",
		`regex.extractAll(key, "a*b|a")`:                   "too large",
		`[1,2,3,4,5].map(n, json.encode(key))`:             "cost limit",
		doubling:                                           "limit of 8 MiB",
		`cel.bind(d, ` + doubling + `, d == d)`:            "cost limit",
		`cel.bind(d, ` + doubling + `, d in [d])`:          "cost limit",
		`"%s".format([` + doubling + `])`:                  "cost limit",
		`key.split("", 99).map(c, bytes(key))`:             "cost limit",
		`cel.bind(k, [key, key, key], [k, k, k, k, k, k])`: "limit of 8 MiB",
	} {
		_, err := evaluate(t, expression, long)
		require.ErrorContains(t, err, want, expression)
	}
	for setting, expression := range map[string]string{filterSetting: "key", topicSetting: "value.n", headersSetting: "value"} {
		transform, err := New(plugin.Config{setting: expression})
		require.NoError(t, err)
		_, err = transform(new(order()))
		require.ErrorContains(t, err, setting+" gave a")
	}
}
