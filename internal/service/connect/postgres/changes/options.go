package changes

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"caudal/internal/pattern"
	"caudal/internal/service/connect/plugin"
	"caudal/internal/service/connect/postgres/database"
	"caudal/internal/service/connect/postgres/datum"
)

type options struct {
	server                    database.Server
	prefix, slot, publication string
	autocreate                string
	viaRoot                   bool
	snapshots, tombstones     bool
	skipped                   []string
	schemas, tables, columns  filter
	keys                      []customKey
	modes                     datum.Modes
	batch                     int
	linger, statusInterval    time.Duration
}

func readOptions(env plugin.Env) (options, error) {
	c := env.Config
	o := options{
		server: database.Server{
			Host: strings.Trim(c["database.hostname"], "[]"), Port: uint16(c.Int("database.port")), Database: c["database.dbname"],
			User: c["database.user"], Password: c["database.password"], TLS: database.TLSOf(c, "database.", c["database.sslmode"]),
			Application: "caudal " + env.Connector, Reach: env.Reach.For(env.Namespace),
		},
		prefix: c["topic.prefix"], slot: c["slot.name"], publication: c["publication.name"], autocreate: c["publication.autocreate.mode"],
		viaRoot: c.Bool("publish.via.partition.root"), snapshots: c["snapshot.mode"] == "initial", tombstones: c.Bool("tombstones.on.delete"),
		modes: datum.ModesOf(c), batch: c.Int("max.batch.size"),
		linger: c.Millis("poll.interval.ms"), statusInterval: c.Millis("status.update.interval.ms"),
	}
	problems := []error{
		o.server.TLS.Check(), o.schemas.read(c, "schema"), o.tables.read(c, "table"), o.columns.read(c, "column"), o.readKeys(c["message.key.columns"]),
	}
	if err := o.server.Reach.CheckHost(o.server.Address()); err != nil {
		problems = append(problems, plugin.Invalid("database.hostname", "%v", err))
	}
	for _, op := range c.List("skipped.operations") {
		if op = strings.ToLower(op); !slices.Contains([]string{"c", "u", "d", "t", "none"}, op) {
			problems = append(problems, plugin.Invalid("skipped.operations", "%.20q is none of c, u, d, t and none", op))
		}
		o.skipped = append(o.skipped, op)
	}
	return o, errors.Join(problems...)
}

func (o *options) captures(schema, table string) bool {
	return o.schemas.passes(schema) && o.tables.passes(schema+"."+table)
}

// filter passes every name if it has no pattern.
type filter struct {
	pattern  *regexp.Regexp
	includes bool
}

func (f *filter) read(c plugin.Config, kind string) (err error) {
	setting, other := kind+".include.list", kind+".exclude.list"
	if f.includes = c[setting] != ""; !f.includes {
		setting = other
	} else if c[other] != "" {
		return plugin.Invalid(other, "it cannot be given with %s", setting)
	}
	if patterns := c.List(setting); patterns != nil {
		f.pattern, err = wholeNames(setting, patterns)
	}
	return err
}

func (f *filter) passes(name string) bool {
	return f.pattern == nil || f.pattern.MatchString(name) == f.includes
}

// wholeNames matches as Debezium does: a whole name, in any letter case.
func wholeNames(setting string, patterns []string) (*regexp.Regexp, error) {
	for _, text := range patterns {
		if _, err := pattern.Compile(text); err != nil {
			return nil, plugin.Invalid(setting, "%v", err)
		}
	}
	whole, err := pattern.Compile("(?is)^(?:" + strings.Join(patterns, "|") + ")$")
	if err != nil {
		return nil, plugin.Invalid(setting, "%v", err)
	}
	return whole, nil
}

type customKey struct {
	tables  *regexp.Regexp
	columns []*regexp.Regexp
}

func (o *options) readKeys(list string) error {
	const setting = "message.key.columns"
	for entry := range strings.SplitSeq(list, ";") {
		if entry = strings.TrimSpace(entry); entry == "" {
			continue
		}
		table, columns, _ := strings.Cut(entry, ":")
		var patterns []*regexp.Regexp
		for _, text := range append([]string{table}, strings.Split(columns, ",")...) {
			if text = strings.TrimSpace(text); text == "" {
				return plugin.Invalid(setting, "%.80q is not SCHEMA.TABLE:COLUMN,COLUMN", entry)
			}
			pattern, err := wholeNames(setting, []string{text})
			if err != nil {
				return err
			}
			patterns = append(patterns, pattern)
		}
		o.keys = append(o.keys, customKey{patterns[0], patterns[1:]})
	}
	return nil
}
