package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"caudal/internal/certs"
	"caudal/internal/cluster"
	"caudal/internal/service/pair"
)

func newPairCreateCommand(r *remote) *cobra.Command {
	var spec pair.Spec
	var metadataOnly bool
	other := &remote{globals: new(globals)}
	cmd := &cobra.Command{
		Use: "create", Short: "Pair this namespace, as the primary, with an empty one",
		Long: `Pair this namespace, as the primary, with an empty one.

It takes the operator's key of both clusters, and gives neither to the other: the
pair gets a secret of its own. The secondary's rules, keys, roles, ACLs and users
are replaced by the primary's. Run again, it renews the secret and the addresses.`,
		Example: "  caudal pair create --alias events.example.com --partner-connection-string \"$WEST_OPERATOR\" --partner-ca-file west-ca.pem",
		Args:    takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if spec.Alias == "" {
				return usageError(cmd, errors.New("missing --alias, the host name that clients will use"))
			}
			primary, err := r.findSide(cmd)
			if err != nil {
				return err
			}
			secondary, err := other.findPartner(cmd, primary)
			if err != nil {
				return fmt.Errorf("the partner: %w", err)
			}
			spec.Events, spec.Secret = !metadataOnly, rand.Text()+rand.Text()
			if err := pairSides(cmd.Context(), spec, primary, secondary); err != nil {
				return err
			}
			if spec.DryRun {
				return r.show(cmd.OutOrStdout(), map[string]any{"alias": spec.Alias, "dry_run": true}, fmt.Sprintf("Would pair the namespaces under %s.\n", printable(spec.Alias)))
			}
			var status pair.Status
			if err := secondary.ask(cmd.Context(), 0, http.MethodGet, "", nil, &status); err != nil {
				return fmt.Errorf("the pair is made, but its secondary cannot describe it: %w", err)
			}
			return r.show(cmd.OutOrStdout(), status,
				"Paired. 'caudal rule describe' shows the alias's connection strings. This is the secondary:\n"+describePair(status))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&spec.Alias, "alias", "", "the `host` name that leads to whichever side is the primary")
	flags.BoolVar(&metadataOnly, "metadata-only", false, "copy no events and no group offsets")
	flags.StringVar(&other.connectionString, "partner-connection-string", "", "the other cluster's operator_connection_string; safer in CAUDAL_PARTNER_CONNECTION_STRING")
	flags.StringVar(&other.dataDir, "partner-data-dir", "", "the data `folder` of one of its nodes, in place of that")
	flags.StringVar(&other.caFile, "partner-ca-file", "", "PEM `file` to trust for its certificate")
	addParsed(flags, &other.namespace, parseNamespace, "partner-namespace", "", "the secondary's `name`, if it is not the primary's")
	addDryRun(cmd, &spec.DryRun)
	return cmd
}

func (r *remote) findPartner(cmd *cobra.Command, primary pairSide) (pairSide, error) {
	r.timeout, r.namespace = primary.timeout, cmp.Or(r.namespace, primary.namespace)
	s, err := primary.server, error(nil)
	switch {
	case r.dataDir != "" && cmd.Flags().Changed("partner-connection-string"):
		err = errors.New("--partner-data-dir and --partner-connection-string each name a server; give only one")
	case r.dataDir != "":
		s, err = r.awaitFolder(cmd.Context())
	case r.connectionString != "":
		s, err = r.locateByString()
	case r.namespace == primary.namespace:
		err = errors.New("name it with --partner-connection-string or --partner-data-dir, or within this cluster with --partner-namespace")
	}
	return r.sideAt(cmd.Context(), s, err)
}

// pairSides has both sides check all that they can before either changes.
func pairSides(ctx context.Context, spec pair.Spec, primary, secondary pairSide) error {
	sides, roles := []pairSide{primary, secondary}, []cluster.PairRole{cluster.Primary, cluster.Secondary}
	contacts, paired := make([]cluster.Contact, 2), make([]bool, 2)
	for i, side := range sides {
		var err error
		if contacts[i], err = side.contact(ctx); err == nil {
			err = side.ask(ctx, 0, http.MethodGet, "", nil, nil)
			if paired[i] = err == nil; isNotFound(err) {
				err = nil
			}
		}
		if err != nil {
			return fmt.Errorf("the %s: %w", roles[i], err)
		}
	}
	// It would follow a primary whose history may not be its own, and delete what that lacks.
	if paired[1] && !paired[0] {
		return errors.New("the partner is still one side of a pair; run 'caudal pair break' there first")
	}
	put := func(i int, dryRun bool) error {
		own := spec
		own.Role, own.Partner, own.DryRun = roles[i], contacts[1-i], dryRun
		if err := sides[i].ask(ctx, 0, http.MethodPut, "", own, nil); err != nil {
			return fmt.Errorf("the %s: %w", roles[i], err)
		}
		return nil
	}
	if err := cmp.Or(put(0, true), put(1, true)); err != nil || spec.DryRun {
		return err
	}
	if err := put(0, false); err != nil {
		return err
	}
	if err := put(1, false); err != nil {
		return fmt.Errorf("%w; run this command again, or 'caudal pair break'", err)
	}
	return nil
}

// contact has a server with a given certificate trusted as this command trusts it.
func (s pairSide) contact(ctx context.Context) (c cluster.Contact, err error) {
	if err = s.ask(ctx, 0, http.MethodGet, "/contact", nil, &c); err == nil && c.TLS && c.CA == "" && s.caFile != "" {
		var ca []byte
		ca, err = certs.ReadPEM(s.caFile)
		c.CA = string(ca)
	}
	return c, err
}
