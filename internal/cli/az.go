package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// The az-like commands are clients of the ARM routes, as az's own are.

// resourceID has the parts of a resource's path, by the name of their collection in lower case.
type resourceID map[string]string

const (
	inSubscriptions = "subscriptions"
	inGroups        = "resourcegroups"
	inNamespaces    = "namespaces"
	inHubs          = "eventhubs"
)

// parseResourceID also returns the last collection, which says what the id is of.
func parseResourceID(text string) (id resourceID, last string, err error) {
	parts := strings.Split(strings.Trim(strings.TrimSpace(text), "/"), "/")
	if len(parts)%2 != 0 || slices.Contains(parts, "") {
		return nil, "", fmt.Errorf("%q is no resource id, such as 'caudal namespace show --query id' prints", text)
	}
	id = resourceID{}
	for pair := range slices.Chunk(parts, 2) {
		last = strings.ToLower(pair[0])
		id[last] = pair[1]
	}
	return id, last, nil
}

// azKind is a kind of resource.
type azKind struct {
	noun       string // with its article
	collection string // as ARM spells it
	inHub      bool
	aliases    string // of --name
}

// azVerb is one command on a kind of resource.
type azVerb struct {
	use, short string
	// unnamed says that it is on the collection. anyNamespace lets it do without a namespace's name.
	unnamed, anyNamespace bool
	properties            []azProperty
	do                    func(*azCall) (any, error)
}

// newAzCommand has the flags that az gives every command. do returns what to print.
func newAzCommand(r *remote, use, short string, do func(context.Context, *client) (any, error)) *cobra.Command {
	var output azOutput
	cmd := &cobra.Command{
		Use: use, Short: short, Args: takes(), Annotations: map[string]string{azSyntax: "true"},
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := r.find(cmd)
			if err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), r.timeout)
			defer cancel()
			result, err := do(ctx, (&client{remote: r, server: s}).promoted())
			if misuse, ok := errors.AsType[azMisuse](err); ok {
				return usageError(cmd, misuse)
			} else if err != nil {
				return err
			}
			return output.print(cmd.OutOrStdout(), result)
		},
	}
	output.addFlags(cmd)
	addAzFlag(cmd, "verbose debug", optionalWord, "`whether` to name each request on standard error", func(text string) error {
		on, err := parseSwitch(text)
		if on {
			r.trace = cmd.ErrOrStderr()
		}
		return err
	})
	// Every command already behaves as these two ask.
	cmd.Flags().Bool("only-show-errors", false, "print no warnings")
	cmd.Flags().Bool("no-wait", false, "change nothing: the work is done when the command ends")
	cmd.Flags().Lookup("only-show-errors").Hidden, cmd.Flags().Lookup("no-wait").Hidden = true, true
	return cmd
}

// azMisuse is a mistake in a command's flags.
type azMisuse string

func (m azMisuse) Error() string { return string(m) }

// addPart adds a flag that gives a part of the id.
func (id resourceID) addPart(cmd *cobra.Command, collection, names, usage string) {
	addAzFlag(cmd, names, oneWord, usage, func(name string) error {
		if id[collection] = name; name == "" || name == "." || name == ".." {
			return errors.New("that is no name")
		}
		return nil
	})
}

func (id resourceID) addPlace(cmd *cobra.Command) {
	id.addPart(cmd, inGroups, "resource-group g", "the `name` of the namespace's resource group; by default any")
	id.addPart(cmd, inSubscriptions, "subscription", "the `id` of the namespace's subscription; by default any")
}

func (k azKind) key() string { return strings.ToLower(k.collection) }

func (k azKind) commands(r *remote, verbs ...azVerb) (commands []*cobra.Command) {
	for _, v := range verbs {
		commands = append(commands, k.command(r, v))
	}
	return commands
}

func (k azKind) command(r *remote, v azVerb) *cobra.Command {
	named, body, tags := resourceID{}, azBody{}, map[string]string{}
	var ids []resourceID
	var cmd *cobra.Command
	cmd = newAzCommand(r, v.use, v.short, func(ctx context.Context, c *client) (any, error) {
		if ids == nil {
			ids = append(ids, named)
		}
		var results []any
		for _, id := range ids {
			call := &azCall{c, ctx, cmd, k, id, body, tags}
			if err := call.complete(v); err != nil {
				return nil, err
			}
			result, err := v.do(call)
			if err != nil || len(ids) == 1 {
				return result, err
			}
			results = append(results, result)
		}
		return results, nil
	})
	named.addPlace(cmd)
	if k.inHub {
		named.addPart(cmd, inHubs, "eventhub-name", "the `name` of the event hub")
	}
	if !v.unnamed {
		named.addPart(cmd, k.key(), "name n "+k.aliases, "the `name` of "+k.noun)
		addAzFlag(cmd, "ids", manyWords, "resource `ids`, in place of the names", func(text string) error {
			id, last, err := parseResourceID(text)
			if err == nil && (last != k.key() || id[inNamespaces] == "" || k.key() != inHubs && k.inHub != (id[inHubs] != "")) {
				err = fmt.Errorf("it is not the id of %s", k.noun)
			}
			ids = append(ids, id)
			return err
		})
	}
	for _, p := range v.properties {
		addAzFlag(cmd, p.names, p.value.takes, p.usage, func(text string) error { return body.add(p, text) })
	}
	if v.use == "update" {
		addAzFlag(cmd, "set", manyWords, "`PATH=VALUE` pairs, by the names that show prints", func(text string) error {
			return body.set(v.properties, tags, text)
		})
	}
	return cmd
}

// crud returns the five commands that most kinds have.
func (k azKind) crud(r *remote, properties ...azProperty) []*cobra.Command {
	return k.commands(r,
		azVerb{use: "create", short: "Create " + k.noun + ", or update one that exists", properties: properties, do: (*azCall).create},
		azVerb{use: "update", short: "Change " + k.noun, properties: properties, do: (*azCall).update},
		azVerb{use: "show", short: "Show " + k.noun, do: (*azCall).show},
		azVerb{use: "delete", short: "Delete " + k.noun + " with all that it holds, if it exists", do: (*azCall).delete},
		azVerb{use: "list", short: "List them", unnamed: true, do: (*azCall).list, properties: []azProperty{
			{"skip", "$skip", azNumber, "leave out this `number` of them"},
			{"top", "$top", azNumber, "show at most this `number` of them"},
		}},
	)
}
