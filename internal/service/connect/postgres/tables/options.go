package tables

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"caudal/internal/service/connect/plugin"
	"caudal/internal/service/connect/postgres/database"
	"caudal/internal/service/connect/postgres/datum"
)

type options struct {
	server database.Server
	// format has the placeholders of a table's name.
	format    tableName
	upserts   bool
	keyMode   string
	keyFields []string
	// deletes and truncates are "true", "false" or unset.
	deletes, truncates string
	creates, evolves   bool
	included, excluded []string
	modes              datum.Modes
}

func readOptions(env plugin.Env) (options, error) {
	c := env.Config
	basic := c["schema.evolution"] == "basic"
	o := options{
		server: database.Server{
			User: c["connection.username"], Password: c["connection.password"], Application: "caudal " + env.Connector, Reach: env.Reach.For(env.Namespace),
		},
		upserts: c["insert.mode"] == "upsert", keyMode: c["primary.key.mode"], keyFields: c.List("primary.key.fields"),
		deletes: c["delete.enabled"], truncates: c["truncate.enabled"], creates: basic || c.Bool("auto.create"), evolves: basic || c.Bool("auto.evolve"),
		included: c.List("field.include.list"), excluded: c.List("field.exclude.list"), modes: datum.ModesOf(c),
	}
	if c["value.converter"] == "AvroConverter" {
		o.modes.Decimal = "string" // which is what it makes of a decimal
	}
	var problems []error
	refuseIf := func(wrong bool, setting, reason string) {
		if wrong {
			problems = append(problems, plugin.Invalid(setting, "%s", reason))
		}
	}
	err := readURL(c["connection.url"], &o.server)
	if err == nil {
		err = o.server.Reach.CheckHost(o.server.Address())
	}
	refuseIf(err != nil, "connection.url", fmt.Sprint(err))
	o.server.TLS = database.TLSOf(c, "connection.", o.server.TLS.Mode)
	o.format, err = readFormat(cmp.Or(c["table.name.format"], c["collection.name.format"], "${topic}"))
	refuseIf(err != nil, "table.name.format", fmt.Sprint(err))
	refuseIf(c["table.name.format"] != "" && c["collection.name.format"] != "", "collection.name.format", "it cannot be given with table.name.format")
	refuseIf(o.included != nil && o.excluded != nil, "field.exclude.list", "it cannot be given with field.include.list")

	keyed := o.keyMode == "record_key" || o.keyMode == "record_value"
	refuseIf(o.upserts && o.keyMode == "none", "primary.key.mode", "insert.mode=upsert needs a key")
	refuseIf(o.deletes == "true" && !keyed, "primary.key.mode", "delete.enabled needs record_key or record_value")
	refuseIf(o.keyMode == "record_value" && o.keyFields == nil, "primary.key.fields", "primary.key.mode=record_value needs them")
	refuseIf(!keyed && o.keyFields != nil, "primary.key.fields", "they are used only with primary.key.mode=record_key or record_value")
	return o, errors.Join(append(problems, o.server.TLS.Check())...)
}

// readURL never repeats the text, in which there may be a password.
func readURL(text string, server *database.Server) error {
	malformed := errors.New("want postgresql://HOST:PORT/DATABASE, with one host")
	u, err := url.Parse(strings.TrimPrefix(text, "jdbc:"))
	if err != nil || u.Scheme != "postgresql" && u.Scheme != "postgres" || u.Hostname() == "" || u.Fragment != "" || strings.Contains(u.Host, ",") {
		return malformed
	}
	port, portErr := strconv.ParseUint(cmp.Or(u.Port(), "5432"), 10, 16)
	query, queryErr := url.ParseQuery(u.RawQuery)
	server.Host, server.Port, server.Database = u.Hostname(), uint16(port), strings.TrimPrefix(u.Path, "/")
	server.TLS.Mode = cmp.Or(strings.ToLower(query.Get("sslmode")), "prefer")
	switch {
	case u.User != nil || query.Has("user") || query.Has("password"):
		return errors.New("give the user and the password in connection.username and connection.password")
	case portErr != nil || queryErr != nil || database.CheckName(server.Database) != nil:
		return malformed
	case !slices.Contains(database.TLSModes, server.TLS.Mode):
		return fmt.Errorf("sslmode is one of %s", strings.Join(database.TLSModes, ", "))
	}
	for name, values := range query {
		if name != "sslmode" || len(values) > 1 {
			return fmt.Errorf("the parameter %.40q is not supported here; the only one is sslmode, once", name)
		}
	}
	return nil
}

// tableName has no schema for the first of the role's search path.
type tableName struct{ schema, table string }

func (n tableName) String() string { return database.Quote(n.schema, n.table) }

// readFormat splits the format before it is filled in, so that no event can add a schema to it.
func readFormat(text string) (tableName, error) {
	const hidden = "\x00"
	parts := strings.Split(strings.ReplaceAll(text, "${source.", hidden), ".")
	for i := range parts {
		parts[i] = strings.ReplaceAll(parts[i], hidden, "${source.")
	}
	if len(parts) > 2 || slices.Contains(parts, "") || strings.Contains(placeholders("", "", "").Replace(text), "${") {
		return tableName{}, errors.New("want TABLE or SCHEMA.TABLE, in which ${topic}, ${source.schema} and ${source.table} may stand")
	}
	if len(parts) == 1 {
		return tableName{table: parts[0]}, nil
	}
	return tableName{parts[0], parts[1]}, nil
}

func placeholders(topic, schema, table string) *strings.Replacer {
	return strings.NewReplacer("${topic}", strings.ReplaceAll(topic, ".", "_"), "${source.schema}", schema, "${source.table}", table)
}

// origin is all that a table's name can be made of.
type origin struct{ topic, schema, table string }

func (n tableName) fill(from origin) (tableName, error) {
	if from.table == "" && strings.Contains(n.schema+n.table, "${source.") {
		return n, errors.New("it is not a change event, and table.name.format needs its source")
	}
	values := placeholders(from.topic, from.schema, from.table)
	filled := tableName{values.Replace(n.schema), values.Replace(n.table)}
	if n.schema != "" {
		if err := database.CheckName(filled.schema); err != nil {
			return n, err
		}
	}
	return filled, database.CheckName(filled.table)
}
