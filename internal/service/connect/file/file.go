// Package file has the connectors that read a file's lines into a topic, and append records to a file.
//
// The source gives each line once, as long as a rotated file stays in its folder, uncompressed,
// until it has been read, and otherwise stops. The sink writes each record at least once, and only whole lines.
package file

import (
	"caudal/internal/cluster"
	"caudal/internal/service/connect/plugin"
	"caudal/internal/service/connect/render"
)

var asText = plugin.Setting{Name: "value.converter", Default: "StringConverter"}

// Source follows a file.
var Source = &plugin.Plugin{
	Class:   "FileStreamSource",
	Aliases: []string{"org.apache.kafka.connect.file.FileStreamSourceConnector", "FileStreamSourceConnector"},
	Files:   true,
	Settings: []plugin.Setting{
		{Name: "file", Required: true, Doc: "The file to follow, in a folder that the operator has allowed. It need not exist yet."},
		{Name: "topic", Required: true, Check: cluster.CheckTopicName, Doc: "The topic that each line goes to."},
		{Name: "format", Default: "text", Choices: []string{"text", "json"},
			Doc: "With json, each line is a JSON value, whose fields expressions and converters see, and blank lines are passed over."},
		{Name: "batch.size", Type: plugin.Int, Default: "2000", Min: 1, Doc: "The most lines in one transaction."},
		{Name: "max.line.bytes", Type: plugin.Int, Default: "1000000", Min: 1, Max: 16 << 20, Doc: "A longer line is an error."},
		{Name: "poll.interval.ms", Type: plugin.Int, Default: "200", Min: 1, Max: 3_600_000, Doc: "How often the file is looked at while it has no new line."},
		{Name: "rotate.wait.ms", Type: plugin.Int, Default: "1000", Max: 3_600_000,
			Doc: "How long a rotated file must be unchanged before the next is begun, since its writers may still have it open."},
		{Name: "skip.gaps", Type: plugin.Boolean, Default: "false", Doc: "Goes on with the next file, and does not stop, when one is gone that may have had unread lines."},
		asText,
	},
	Check:     checkFile,
	NewSource: newSource,
}

// Sink appends to a file.
var Sink = &plugin.Plugin{
	Class:   "FileStreamSink",
	Aliases: []string{"org.apache.kafka.connect.file.FileStreamSinkConnector", "FileStreamSinkConnector"},
	Files:   true,
	Settings: []plugin.Setting{
		{Name: "file", Required: true, Doc: "The file to append a line to for each record, in a folder that exists and that the operator has allowed."},
		render.Envelope,
		asText,
	},
	Check:   checkFile,
	NewSink: newSink,
}

func checkFile(env plugin.Env) error {
	if err := env.Reach.For(env.Namespace).CheckFile(env.Config["file"]); err != nil {
		return plugin.Invalid("file", "%v", err)
	}
	return nil
}
