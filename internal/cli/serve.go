package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"caudal/internal/node"
)

// farewell lets a command that follows a decommission through this node see its end.
const farewell = 2 * time.Second

func newServeCommand(g *globals) *cobra.Command {
	s := &serveSettings{globals: g}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a node",
		Long: `Run a node until SIGTERM or Ctrl-C.

A port is a number, 0 for any free port, or off. Each flag is also a variable
(--data-dir is CAUDAL_DATA_DIR) and a key in the --config file. Flags rank above
variables, and variables above the file.`,
		Example: `  caudal serve --dev
  caudal serve --data-dir /var/lib/caudal --bind 0.0.0.0 --advertise events.example.com`,
		Args: takes(),
		RunE: func(cmd *cobra.Command, _ []string) error { return serve(cmd, s) },
	}
	s.addFlags(cmd.Flags())
	return cmd
}

func serve(cmd *cobra.Command, s *serveSettings) error {
	ctx := cmd.Context()
	config, err := s.resolve(cmd.Flags(), os.Environ(), cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	log := config.Logger
	if s.debugPort != portOff {
		socket, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(s.debugPort))
		if err != nil {
			return fmt.Errorf("open the debug port: %w", err)
		}
		defer serveProfiles(socket)()
		log.Info("serving profiles", "url", "http://"+socket.Addr().String()+"/debug/pprof/")
	}

	n, err := node.Start(ctx, config)
	if errors.Is(err, context.Canceled) {
		return nil // stopped by a signal, as asked
	}
	if err != nil {
		return err
	}
	tuneRuntime(config.Memory)
	if err := printBanner(cmd, s, n); err != nil {
		log.Warn("could not print the addresses", "error", err)
	}
	select {
	case <-ctx.Done():
	case <-n.Cluster().Removed():
		log.Info("this node has been removed from its cluster")
		time.Sleep(farewell)
	}
	log.Info("stopping")
	if err := n.Close(); err != nil {
		return fmt.Errorf("stop the node: %w", err)
	}
	log.Info("stopped")
	return nil
}

// serveProfiles serves pprof, apart from its page of the command line, until stop.
func serveProfiles(socket net.Listener) (stop func()) {
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(socket) }()
	return func() { _ = server.Close() }
}

func printBanner(cmd *cobra.Command, s *serveSettings, n *node.Node) error {
	out, info := cmd.OutOrStdout(), n.Info()
	info.OperatorConnectionString = ""
	// Output that is not a terminal is most often a log.
	if !s.config.Dev && !isTerminal(out) {
		info.ConnectionString = ""
	}
	if s.json {
		return printJSONLine(out, info)
	}
	headline := "Caudal is ready. Every client needs a credential."
	if s.config.Dev {
		headline = "Caudal is ready for development. Clients need no credential."
	}
	var rows table
	for _, l := range n.Listeners() {
		address := info.Listeners[l.Name]
		if l.Advertised() != address {
			address += ", advertised as " + l.Advertised()
		}
		rows.add("  "+l.Name, address)
	}
	if info.ConnectionString == "" {
		info.ConnectionString = "see " + filepath.Join(s.dataDir, node.InfoFile)
	}
	rows.add("  data folder", s.dataDir)
	rows.add("  CA file", info.CAFile)
	rows.add("  connection string", info.ConnectionString)
	_, err := fmt.Fprint(out, strings.Join([]string{headline, "", rows.String(), ""}, "\n"))
	return err
}
