package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"caudal/internal/service/connect/api"
)

func newConnectorOffsetsCommand(r *remote) *cobra.Command {
	var file string
	var reset, dryRun bool
	cmd := &cobra.Command{
		Use:   "offsets NAME",
		Short: "Show how far a connector has come, or move one that is stopped",
		Example: `  caudal connector offsets logs --json > offsets.json
  caudal connector stop logs
  caudal connector offsets logs --file offsets.json`,
		Args: takes("NAME"),
		RunE: r.runAPI(func(ctx context.Context, cmd *cobra.Command, c *client, args []string) (err error) {
			var offsets api.Offsets
			path, opening := connectorPath(args[0])+"/offsets", ""
			switch {
			case reset && file != "":
				return usageError(cmd, errors.New("give only one of --file and --reset"))
			case file != "":
				if offsets, err = readConnectorOffsets(cmd, file); err != nil {
					return fmt.Errorf("read %s: %w", file, err)
				}
				if opening = tense(dryRun, "Set", "set"); !dryRun {
					err = c.callConnect(ctx, http.MethodPatch, path, offsets, nil)
				} else {
					err = c.callConnect(ctx, http.MethodGet, path, nil, nil)
				}
			default:
				if err = c.callConnect(ctx, http.MethodGet, path, nil, &offsets); reset {
					opening = tense(dryRun, "Forgot", "forget")
				}
				if err == nil && reset && !dryRun {
					err = c.callConnect(ctx, http.MethodDelete, path, nil, nil)
				}
			}
			if err != nil {
				return err
			}
			if opening != "" {
				opening += fmt.Sprintf(" %s of connector %q.\n\n", count(len(offsets.Offsets), "offset"), args[0])
			}
			return r.show(cmd.OutOrStdout(), offsets, opening+connectorOffsetsText(offsets))
		}),
	}
	cmd.Flags().StringVarP(&file, "file", "f", "", "set the offsets in this `file`, which has the form that --json prints; - is standard input")
	cmd.Flags().BoolVar(&reset, "reset", false, "forget all offsets, so that the connector begins again")
	addDryRun(cmd, &dryRun)
	return cmd
}

func readConnectorOffsets(cmd *cobra.Command, file string) (offsets api.Offsets, err error) {
	text, err := readTextFile(file, cmd.InOrStdin(), maxConnectorFile)
	if err == nil {
		err = json.Unmarshal(text, &offsets)
	}
	if err == nil && len(offsets.Offsets) == 0 {
		err = errors.New(`want {"offsets":[{"partition":{...},"offset":{...}}]}`)
	}
	return offsets, err
}

func connectorOffsetsText(offsets api.Offsets) string {
	rows := table{{"INPUT", "OFFSET"}}
	for _, p := range offsets.Offsets {
		var input api.SinkPartition
		var next *api.SinkOffset
		if json.Unmarshal(p.Partition, &input) == nil && input.Topic != "" && json.Unmarshal(p.Offset, &next) == nil && next != nil {
			rows.add(fmt.Sprintf("%s/%d", input.Topic, input.Partition), next.Offset)
		} else {
			rows.add(string(p.Partition), string(p.Offset))
		}
	}
	return rows.String()
}
