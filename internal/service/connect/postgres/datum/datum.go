// Package datum maps PostgreSQL's values to Debezium's JSON, and events' values back.
//
// The database's side is always text. It is read as a session prints it with DateStyle ISO, IntervalStyle
// postgres, TimeZone UTC, bytea_output hex and lc_monetary C, and written so that any session reads it alike.
// A value that the other side cannot hold is an error. A type that Debezium has no mapping for stays text.
package datum

import "caudal/internal/service/connect/plugin"

// Type is a column's type, with domains resolved.
type Type struct {
	// Name is a base type's name in pg_type, such as int4. Other types have none.
	Name string
	// Modifier is atttypmod, which is -1 if the column has no length or precision.
	Modifier int32
	// Element is set for an array, and Labels for an enum.
	Element *Type
	Labels  []string
}

// Schema is Kafka Connect's schema, as its JSON converter writes it.
type Schema struct {
	Type       string            `json:"type"`
	Fields     []Schema          `json:"fields,omitempty"`
	Items      *Schema           `json:"items,omitempty"`
	Optional   bool              `json:"optional"`
	Name       string            `json:"name,omitempty"`
	Version    int               `json:"version,omitempty"`
	Doc        string            `json:"doc,omitempty"`
	Parameters map[string]string `json:"parameters,omitempty"`
	Default    any               `json:"default,omitempty"`
	Field      string            `json:"field,omitempty"`
}

// Member returns the schema of a struct's field. It is nil if there is none, or s is.
func (s *Schema) Member(name string) *Schema {
	for i := 0; s != nil && i < len(s.Fields); i++ {
		if s.Fields[i].Field == name {
			return &s.Fields[i]
		}
	}
	return nil
}

func logical(kind, name string) Schema { return Schema{Type: kind, Name: name, Version: 1} }

const (
	decimalName         = "org.apache.kafka.connect.data.Decimal"
	connectDateName     = "org.apache.kafka.connect.data.Date"
	connectTimeName     = "org.apache.kafka.connect.data.Time"
	connectStampName    = "org.apache.kafka.connect.data.Timestamp"
	variableDecimalName = "io.debezium.data.VariableScaleDecimal"
	bitsName            = "io.debezium.data.Bits"
	jsonName            = "io.debezium.data.Json"
	uuidName            = "io.debezium.data.Uuid"
	xmlName             = "io.debezium.data.Xml"
	ltreeName           = "io.debezium.data.Ltree"
	pointName           = "io.debezium.data.geometry.Point"
	dateName            = "io.debezium.time.Date"
	timeName            = "io.debezium.time.Time"
	microTimeName       = "io.debezium.time.MicroTime"
	nanoTimeName        = "io.debezium.time.NanoTime"
	zonedTimeName       = "io.debezium.time.ZonedTime"
	stampName           = "io.debezium.time.Timestamp"
	microStampName      = "io.debezium.time.MicroTimestamp"
	nanoStampName       = "io.debezium.time.NanoTimestamp"
	zonedStampName      = "io.debezium.time.ZonedTimestamp"
	durationName        = "io.debezium.time.MicroDuration"
	intervalName        = "io.debezium.time.Interval"

	// EnumName is the name of a string's schema that lists the values allowed.
	EnumName = "io.debezium.data.Enum"
)

// Modes are Debezium's choices of how a value is written.
type Modes struct{ Decimal, Time, Interval, Binary string }

// ModeSettings define Modes, each with a note after its description.
func ModeSettings(note string) []plugin.Setting {
	return []plugin.Setting{
		{Name: "decimal.handling.mode", Default: "precise", Choices: []string{"precise", "string", "double"},
			Doc: "How numeric and money are written: as scaled integers in Base64, as text, or rounded to doubles." + note},
		{Name: "time.precision.mode", Default: "adaptive", Choices: []string{"adaptive", "adaptive_time_microseconds", "connect"},
			Doc: "The unit of time and timestamp: milliseconds or microseconds as the column needs, microseconds for every time, or always milliseconds." + note},
		{Name: "interval.handling.mode", Default: "numeric", Choices: []string{"numeric", "string"},
			Doc: "How an interval is written: as microseconds, with months of average length, or exactly, in ISO 8601." + note},
		{Name: "binary.handling.mode", Default: "bytes", Choices: []string{"bytes", "base64", "hex"},
			Doc: "How bytea is written: as bytes, which JSON has in Base64, or as a string." + note},
	}
}

// ModesOf reads the settings of ModeSettings.
func ModesOf(c plugin.Config) Modes {
	return Modes{c["decimal.handling.mode"], c["time.precision.mode"], c["interval.handling.mode"], c["binary.handling.mode"]}
}
