package cli

import (
	"bufio"
	"context"
	"errors"
	"io"
	"math"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/internal/service/schema/format"
)

type consumeSettings struct {
	from         position
	group        string
	maxCount     int32 // 0 is no limit
	exitAtEnd    bool
	keySeparator string
	decoder      decoder
}

func newConsumeCommand(r *remote) *cobra.Command {
	var s consumeSettings
	cmd := &cobra.Command{
		Use:   "consume TOPIC",
		Short: "Print a topic's events",
		Long: `Print a topic's events, one value on each line, or whole events with --json.
What names a schema of the registry is decoded to JSON.

It starts at the end and waits for new events, unless told otherwise. In a group
it goes on from the group's committed offsets and commits what it has printed;
--from-beginning and --since then apply only where nothing is committed yet.`,
		Example: `  caudal consume orders --from-beginning --exit-at-end
  caudal consume orders --since 15m --json
  caudal consume orders --group billing --from-beginning --max-count 100`,
		Args: takes("TOPIC"),
		RunE: r.run(func(ctx context.Context, cmd *cobra.Command, c *client, args []string) error {
			return s.consume(ctx, cmd, c, args[0])
		}),
	}
	flags := cmd.Flags()
	flags.BoolVar(&s.from.start, "from-beginning", false, "start at the oldest event that is kept")
	s.from.addFlags(cmd, "start at", "offset", "since", "from-beginning")
	flags.StringVar(&s.group, "group", "", "read as a member of the group with this `name`, and commit")
	flags.VarP(&parsed[int32]{target: &s.maxCount, parse: countUpTo(math.MaxInt32)}, "max-count", "n", "stop after this `number` of events")
	flags.BoolVar(&s.exitAtEnd, "exit-at-end", false, "stop at what is the end now, instead of waiting for more")
	addKeySeparator(cmd, &s.keySeparator, "print each key before its value, with this `text` between them")
	s.decoder.addFlags(cmd)
	return cmd
}

func (s *consumeSettings) consume(ctx context.Context, cmd *cobra.Command, c *client, topic string) error {
	switch {
	case s.group == "" && cmd.Flags().Changed("group"):
		return usageError(cmd, errors.New("--group is empty"))
	case s.group != "" && (s.from.offset != nil || s.from.partitions != nil):
		return usageError(cmd, errors.New("a group chooses its own partitions and offsets; move it with 'caudal group reset'"))
	case c.json && s.keySeparator != "":
		return usageError(cmd, errors.New("--key-separator is for plain output; --json prints keys anyway"))
	}
	places, err := c.resolveWithin(ctx, topic, s.from)
	if err != nil {
		return err
	}
	// The default is to die of a closed pipe, which would leave the group waiting
	// for this member until its session ran out.
	signal.Ignore(syscall.SIGPIPE)
	out := cmd.OutOrStdout()
	s.decoder.cmd, s.decoder.client, s.decoder.known = cmd, c, map[format.Tag]knownSchema{}
	reader := newReader(c, topic, s, places)
	err = reader.read(cmd.Context(), bufio.NewWriterSize(out, 64<<10), s.printer(c.json, isTerminal(out)))
	if errors.Is(err, syscall.EPIPE) {
		return nil // a command such as head has seen enough
	}
	return err
}

// printer returns how to print an event. Pipes and files get the exact bytes of what is not decoded.
func (s *consumeSettings) printer(asJSON, toTerminal bool) func(io.Writer, *kgo.Record) error {
	if asJSON {
		return func(w io.Writer, r *kgo.Record) error {
			decoded, err := s.decoder.decode(r, true)
			if err != nil {
				return err
			}
			return printDecoded(w, r, decoded)
		}
	}
	add := func(line, data []byte) []byte { return append(line, data...) }
	if toTerminal {
		add = func(line, data []byte) []byte { return append(line, printable(string(data))...) }
	}
	var line []byte
	return func(w io.Writer, r *kgo.Record) error {
		decoded, err := s.decoder.decode(r, s.keySeparator != "")
		if err != nil {
			return err
		}
		key, value := r.Key, r.Value
		if decoded.Key != nil {
			key = decoded.Key
		}
		if decoded.Value != nil {
			value = decoded.Value
		}
		line = line[:0]
		if s.keySeparator != "" {
			line = append(add(line, key), s.keySeparator...)
		}
		line = append(add(line, value), '\n')
		_, err = w.Write(line)
		return err
	}
}
