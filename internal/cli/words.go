package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

func addDryRun(cmd *cobra.Command, dryRun *bool) {
	cmd.Flags().BoolVar(dryRun, "dry-run", false, "show what would change, and change nothing")
}

// tense opens the report of a change that was made, or only tried.
func tense(dryRun bool, done, verb string) string {
	if dryRun {
		return "Would " + verb
	}
	return done
}

func count[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func orDash[T any](value *T) any {
	if value == nil {
		return "-"
	}
	return *value
}

func warn(cmd *cobra.Command, format string, args ...any) {
	cmd.PrintErrln("caudal: warning:", printable(fmt.Sprintf(format, args...)))
}
