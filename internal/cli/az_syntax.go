package cli

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Annotations: of a command that takes az's syntax, and of its flags.
const (
	azSyntax  = "az-syntax"
	azAliases = "az-aliases"
	azArity   = "az-arity"
)

// arity says how many of the following words a flag takes.
type arity string

const (
	oneWord      arity = ""
	optionalWord arity = "?"
	manyWords    arity = "*"
)

var flagWord = regexp.MustCompile(`^--?[a-zA-Z][\w-]*(=|$)`)

// addAzFlag adds a flag by all of its names, such as "name n event-hub-name". set gets each of its words.
func addAzFlag(cmd *cobra.Command, names string, takes arity, usage string, set func(string) error) {
	long := strings.Fields(names)
	var short string
	if at := slices.IndexFunc(long, func(name string) bool { return len(name) == 1 }); at >= 0 {
		short = long[at]
		long = slices.Delete(long, at, at+1)
	}
	if len(long) > 1 {
		usage += " (also --" + strings.Join(long[1:], ", --") + ")"
	}
	cmd.Flags().FuncP(long[0], short, usage, set)
	flag := cmd.Flags().Lookup(long[0])
	flag.Annotations = map[string][]string{azAliases: long[1:], azArity: {string(takes)}}
	if takes == optionalWord {
		flag.NoOptDefVal = "true"
	}
}

// fromAzSyntax respells an az-like command's arguments for pflag, which knows no aliases, no shortened
// names and no words after a flag but one: "--rights Send Listen" becomes "--rights=Send --rights=Listen".
func fromAzSyntax(root *cobra.Command, args []string) ([]string, error) {
	cmd, rest, _ := root.Find(args) // Execute reports an unknown command.
	if cmd != nil && cmd != root && cmd.HasSubCommands() && len(rest) > 0 && !strings.HasPrefix(rest[0], "-") {
		return append(strings.Fields(cmd.CommandPath())[1:], rest[0]), nil // or it would blame one of that command's flags
	}
	if cmd == nil || cmd.Annotations[azSyntax] == "" {
		return args, nil
	}
	cmd.InitDefaultHelpFlag() // which also brings in the parents' flags
	spelt := []string{}
	for len(args) > 0 {
		word := args[0]
		args = args[1:]
		if !flagWord.MatchString(word) {
			spelt = append(spelt, word)
			continue
		}
		name, value, joined := strings.Cut(word, "=")
		flag, err := findAzFlag(cmd.Flags(), name)
		if err != nil {
			return nil, usageError(cmd, err)
		}
		values := []string{value}
		if !joined {
			if values, args = takeWords(flag, args); values == nil {
				return nil, usageError(cmd, fmt.Errorf("%s needs a value", name))
			}
		}
		for _, value := range values {
			if _, err := parseWhole(value); err == nil && flag.Name == "timeout" {
				value += "s" // az counts it in seconds
			}
			spelt = append(spelt, "--"+flag.Name+"="+value)
		}
	}
	return spelt, nil
}

// takeWords returns no values if the flag lacks the one that it needs.
func takeWords(flag *pflag.Flag, args []string) (values, rest []string) {
	n := slices.IndexFunc(args, flagWord.MatchString)
	if n < 0 {
		n = len(args)
	}
	switch takes := arity(strings.Join(flag.Annotations[azArity], "")); {
	case takes == manyWords && n == 0:
		return []string{""}, args
	case takes == manyWords:
		return args[:n], args[n:]
	case flag.NoOptDefVal != "" && (n == 0 || takes != optionalWord):
		return []string{flag.NoOptDefVal}, args
	case n == 0:
		return nil, args
	}
	return args[:1], args[1:]
}

// findAzFlag takes any name of a flag, or a start of one that no other flag shares.
func findAzFlag(flags *pflag.FlagSet, word string) (*pflag.Flag, error) {
	var aliased, exact, started []*pflag.Flag
	flags.VisitAll(func(flag *pflag.Flag) {
		name, long := strings.CutPrefix(word, "--")
		aliases := flag.Annotations[azAliases]
		switch starts := func(whole string) bool { return strings.HasPrefix(whole, name) }; {
		case long && slices.Contains(aliases, name):
			aliased = append(aliased, flag)
		case long && flag.Name == name, word == "-"+flag.Shorthand:
			exact = append(exact, flag)
		case long && (starts(flag.Name) || slices.ContainsFunc(aliases, starts)):
			started = append(started, flag)
		}
	})
	// An alias hides a parent's flag of that name.
	started = slices.DeleteFunc(slices.Clone(started), func(hidden *pflag.Flag) bool {
		return slices.ContainsFunc(started, func(f *pflag.Flag) bool { return slices.Contains(f.Annotations[azAliases], hidden.Name) })
	})
	switch found := slices.Concat(aliased, exact, started); {
	case len(found) == 0:
		return nil, fmt.Errorf("unknown flag: %s", word)
	case len(found) == len(started) && len(found) > 1:
		return nil, fmt.Errorf("%s could be --%s or --%s", word, found[0].Name, found[1].Name)
	default:
		return found[0], nil
	}
}
