// Package transform filters and rewrites a connector's records with expressions in CEL.
//
// Every expression sees the record as it arrived. An expression has no effects, and
// its work on one record is bounded. Nothing of CEL is set up until a connector has one.
package transform

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"

	"caudal/internal/service/connect/plugin"
	"caudal/internal/service/connect/render"
)

const (
	filterSetting  = "transform.filter"
	valueSetting   = "transform.value"
	keySetting     = "transform.key"
	headersSetting = "transform.headers"
	topicSetting   = "transform.topic"
)

// Settings are those that every connector has for its expressions.
var Settings = []plugin.Setting{
	{Name: filterSetting, Doc: "A CEL condition on key, value, headers, topic, partition, offset and time. Records for which it is false are left out."},
	{Name: valueSetting, Doc: "A CEL expression for the new value. A tombstone stays one."},
	{Name: keySetting, Doc: "A CEL expression for the new key."},
	{Name: headersSetting, Doc: "A CEL map of the headers to set. Null removes a header, and the others stay."},
	{Name: topicSetting, Doc: "A CEL expression for the new topic."},
}

// A step is one expression, and what is done with its result.
type step struct {
	setting string
	// gives is the kind of result, which wants puts in words. DynKind is any.
	gives   types.Kind
	wants   string
	set     func(r *plugin.Record, result any) bool
	program cel.Program
}

var steps = []step{
	{setting: filterSetting, gives: types.BoolKind, wants: "true or false", set: func(_ *plugin.Record, result any) bool {
		return result == true
	}},
	{setting: valueSetting, gives: types.DynKind, set: func(r *plugin.Record, result any) bool {
		r.Value = plugin.Data{Value: result}
		return true
	}},
	{setting: keySetting, gives: types.DynKind, set: func(r *plugin.Record, result any) bool {
		r.Key = plugin.Data{Value: result}
		return true
	}},
	{setting: headersSetting, gives: types.MapKind, wants: "a map of text, bytes, numbers, booleans or nulls", set: setHeaders},
	{setting: topicSetting, gives: types.StringKind, wants: "a topic's name", set: func(r *plugin.Record, result any) bool {
		r.Topic, _ = result.(string)
		return r.Topic != ""
	}},
}

// New compiles a connector's expressions. It returns nil if there are none.
func New(config plugin.Config) (plugin.Transform, error) {
	var compiled []step
	var problems []error
	for _, s := range steps {
		if strings.TrimSpace(config[s.setting]) == "" {
			continue
		}
		if err := s.compile(config[s.setting]); err != nil {
			problems = append(problems, plugin.Invalid(s.setting, "%v", err))
		}
		compiled = append(compiled, s)
	}
	if compiled == nil || problems != nil {
		return nil, errors.Join(problems...)
	}
	return func(r *plugin.Record) (bool, error) { return apply(compiled, r) }, nil
}

func (s *step) compile(text string) error {
	env, err := environment()
	if err != nil {
		return err
	}
	checked, issues := env.Parse(text)
	if issues.Err() == nil {
		weighOperands(checked.NativeRep())
		checked, issues = env.Check(checked)
	}
	if issues.Err() != nil {
		first := issues.Errors()[0]
		if first.Location.Line() < 1 {
			return errors.New(first.Message)
		}
		return fmt.Errorf("line %d, column %d: %s", first.Location.Line(), first.Location.Column()+1, strings.TrimSuffix(first.Message, " (in container '')"))
	}
	if kind := checked.OutputType().Kind(); s.gives != types.DynKind && kind != types.DynKind && kind != s.gives {
		return fmt.Errorf("it gives %s, and must give %s", checked.OutputType(), s.wants)
	}
	s.program, err = env.Program(checked, programOptions()...)
	return err
}

// apply changes the record only if every step succeeds, so that a dead letter is the original.
func apply(steps []step, r *plugin.Record) (keep bool, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), maxTime)
	defer cancel()
	changed, in := *r, &input{record: r}
	for _, s := range steps {
		if s.setting == valueSetting && r.Value.Value == nil {
			continue
		}
		out, _, err := s.program.ContextEval(ctx, in)
		if err != nil {
			return false, fmt.Errorf("%s: %w", s.setting, explain(err, r))
		}
		if s.setting == filterSetting && out == types.False {
			return false, nil
		}
		result, err := export(out)
		if err != nil {
			return false, fmt.Errorf("%s: %w", s.setting, err)
		}
		if !s.set(&changed, result) {
			return false, fmt.Errorf("%s gave a %s that is not %s", s.setting, out.Type().TypeName(), s.wants)
		}
	}
	*r = changed
	return true, nil
}

// explain adds the usual causes to CEL's terse messages.
func explain(err error, r *plugin.Record) error {
	_, isText := r.Value.Value.(string)
	switch missing := strings.Contains(err.Error(), "no such key"); {
	case missing && r.Value.Value == nil:
		return fmt.Errorf("%w (the record is a tombstone; test for value == null)", err)
	case missing && isText:
		return fmt.Errorf("%w (the value is text; json.parse(value) reads it as JSON)", err)
	case strings.Contains(err.Error(), "no such overload"):
		return fmt.Errorf("%w (the types do not fit; double(x), int(x) and string(x) convert)", err)
	}
	return err
}

func setHeaders(r *plugin.Record, result any) bool {
	set, ok := result.(map[string]any)
	headers := slices.DeleteFunc(slices.Clone(r.Headers), func(h plugin.Header) bool {
		_, replaced := set[h.Key]
		return replaced
	})
	for _, name := range slices.Sorted(maps.Keys(set)) {
		switch value := set[name].(type) {
		case nil:
		case []any, map[string]any:
			return false
		default:
			text, err := render.Text(plugin.Data{Value: value})
			if err != nil {
				return false
			}
			headers = append(headers, plugin.Header{Key: name, Value: text})
		}
	}
	r.Headers = headers
	return ok
}
