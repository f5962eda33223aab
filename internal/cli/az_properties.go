package cli

import (
	"errors"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// azProperty is a flag that sets a property of a request's body. The server checks the value.
type azProperty struct {
	names string
	path  string // with dots
	value azValue
	usage string
}

// azValue is a property's type. add returns what a word of the flag makes of the value so far, which may be nil.
type azValue struct {
	takes arity
	add   func(former any, word string) (any, error)
}

// azBody is a request's JSON.
type azBody map[string]any

func (b azBody) add(p azProperty, word string) (err error) {
	object, keys := b, strings.Split(p.path, ".")
	for _, key := range keys[:len(keys)-1] {
		if object[key] == nil {
			object[key] = azBody{}
		}
		object = object[key].(azBody)
	}
	last := keys[len(keys)-1]
	object[last], err = p.value.add(object[last], word)
	return err
}

// set takes az's --set PATH=VALUE for a property that has a flag. One tag goes into tags, since it leaves the others.
func (b azBody) set(properties []azProperty, tags map[string]string, pair string) error {
	path, word, paired := strings.Cut(pair, "=")
	if !paired {
		return errors.New("want PATH=VALUE")
	}
	bare := func(path string) string { return strings.ReplaceAll("."+bareKey(path), ".properties.", ".") }
	for _, p := range properties {
		if tag, isTag := strings.CutPrefix(path, "tags."); isTag && p.path == "tags" {
			tags[tag] = word
			return nil
		}
		if bare(p.path) == bare(path) {
			return b.add(p, word)
		}
	}
	return errors.New("this command cannot change that property")
}

var parseSwitch = oneOf(map[string]bool{
	"true": true, "t": true, "yes": true, "y": true, "1": true, "false": false, "f": false, "no": false, "n": false, "0": false,
})

func parseWhole(word string) (int64, error) {
	number, err := strconv.ParseInt(word, 10, 64)
	if err != nil {
		return 0, errors.New("want a whole number")
	}
	return number, nil
}

var (
	azText   = azValue{oneWord, func(_ any, word string) (any, error) { return word, nil }}
	azNumber = azValue{oneWord, func(_ any, word string) (any, error) { return parseWhole(word) }}
	azSwitch = azValue{optionalWord, func(_ any, word string) (any, error) { return parseSwitch(word) }}

	// azIdentity is a switch for the type of an identity.
	azIdentity = azValue{optionalWord, func(_ any, word string) (any, error) {
		on, err := parseSwitch(word)
		return map[bool]string{true: "SystemAssigned", false: "None"}[on], err
	}}

	// azList takes "a b", and az's shorthand "[a,b]".
	azList = azValue{manyWords, func(former any, word string) (any, error) {
		list, _ := former.([]string)
		items := strings.FieldsFunc(word, func(r rune) bool { return strings.ContainsRune(`[], "'`, r) })
		return append(append([]string{}, list...), items...), nil
	}}

	// azPairs takes "a=b c=d", and the shorthand "{a:b,c:d}". An empty word gives none.
	azPairs = azValue{manyWords, func(former any, word string) (any, error) {
		pairs, _ := former.(map[string]string)
		if pairs == nil {
			pairs = map[string]string{}
		}
		if strings.HasPrefix(word, "{") {
			return pairs, parseShorthand(word, &pairs)
		}
		if key, value, _ := strings.Cut(word, "="); word != "" {
			pairs[key] = value
		}
		return pairs, nil
	}}

	// azIPRules takes "ip-address=10.0.0.0/8 action=Allow", a bare address, and the shorthand "[{ip-mask:10.0.0.0/8}]".
	azIPRules = azValue{manyWords, func(former any, word string) (any, error) {
		rules, _ := former.([]azIPRule)
		rules = append([]azIPRule{}, rules...)
		listed := []map[string]string{{"ipmask": word}}
		if key, value, paired := strings.Cut(word, "="); paired {
			listed[0] = map[string]string{key: value}
		} else if word == "" || word[0] == '[' {
			listed = nil
			if err := parseShorthand(word, &listed); err != nil {
				return nil, err
			}
		}
		for _, fields := range listed {
			for key, value := range fields {
				switch bareKey(key) {
				case "ipaddress", "ipmask":
					rules = append(rules, azIPRule{value})
				case "action":
					if !strings.EqualFold(value, "Allow") {
						return nil, errors.New("an IP rule can only allow; --default-action Deny refuses the rest")
					}
				default:
					return nil, errors.New("want ip-address=ADDRESS, and perhaps action=Allow")
				}
			}
		}
		return rules, nil
	}}
)

type azIPRule struct {
	Mask string `json:"ipMask"`
}

// bareKey drops what differs between ip-mask, ip_mask and ipMask.
func bareKey(key string) string { return keySeparators.Replace(strings.ToLower(key)) }

var keySeparators = strings.NewReplacer("-", "", "_", "", " ", "")

// parseShorthand reads JSON, or az's shorthand for it, which is YAML that lacks the space after each key.
func parseShorthand(word string, into any) error {
	if !strings.Contains(word, `"`) {
		word = shorthandKey.ReplaceAllString(word, "$0 ")
	}
	return yaml.Unmarshal([]byte(word), into)
}

var shorthandKey = regexp.MustCompile(`[{,]\s*[\w.-]+:`)
