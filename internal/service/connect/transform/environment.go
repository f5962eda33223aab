package transform

import (
	"maps"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/ext"

	"caudal/internal/service/connect/render"
)

// The libraries' versions are fixed, so that a stored expression keeps its meaning.
var environment = sync.OnceValues(func() (*cel.Env, error) {
	object := cel.MapType(cel.StringType, cel.DynType)
	env, err := cel.NewEnv(
		cel.Variable("key", cel.DynType), cel.Variable("value", cel.DynType), cel.Variable("headers", object),
		cel.Variable("topic", cel.StringType), cel.Variable("partition", cel.IntType), cel.Variable("offset", cel.IntType),
		cel.Variable("time", cel.TimestampType),

		cel.ParserExpressionSizeLimit(maxLength), cel.ParserRecursionLimit(maxNesting), cel.RegexProgramSizeLimit(maxRegexProgram),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
		cel.CrossTypeNumericComparisons(true), cel.OptionalTypes(cel.OptionalTypesVersion(2)),
		ext.Strings(ext.StringsVersion(5)), ext.Math(ext.MathVersion(2)), ext.Regex(ext.RegexVersion(0)),
		ext.Bindings(ext.BindingsVersion(0)),
		// Its later versions' JSON goes through doubles, which rounds 64-bit integers.
		ext.Encoders(ext.EncodersVersion(0)),

		cel.Function(weighed, cel.Overload("weighed", []*cel.Type{cel.TypeParamType("T")}, cel.TypeParamType("T"),
			cel.UnaryBinding(func(value ref.Val) ref.Val { return value }))),
		cel.Function("json.parse", cel.Overload("json_parse", []*cel.Type{cel.StringType}, cel.DynType,
			cel.UnaryBinding(func(text ref.Val) ref.Val { return parseJSON([]byte(text.(types.String))) }))),
		cel.Function("json.encode", cel.Overload("json_encode", []*cel.Type{cel.DynType}, cel.StringType, cel.UnaryBinding(encodeJSON))),
		cel.Function("merge", cel.MemberOverload("map_merge", []*cel.Type{object, object}, object, cel.BinaryBinding(merge))),
		cel.Function("without", cel.MemberOverload("map_without", []*cel.Type{object, cel.ListType(cel.StringType)}, object, cel.BinaryBinding(without))),
		cel.Function("double", cel.Overload("decimal_to_double", []*cel.Type{decimalType}, cel.DoubleType,
			cel.UnaryBinding(func(d ref.Val) ref.Val { return d.ConvertToType(types.DoubleType) }))),
		cel.Function("string", cel.Overload("decimal_to_string", []*cel.Type{decimalType}, cel.StringType,
			cel.UnaryBinding(func(d ref.Val) ref.Val { return d.ConvertToType(types.StringType) }))),
	)
	if err != nil {
		return nil, err
	}
	return guard(env)
})

func encodeJSON(value ref.Val) ref.Val {
	exported, err := export(value)
	if err != nil {
		return types.WrapErr(err)
	}
	text, err := render.Marshal(exported)
	if err != nil {
		return types.WrapErr(err)
	}
	return types.String(text)
}

func entries(value ref.Val) map[ref.Val]ref.Val {
	from, copied := value.(traits.Mapper), map[ref.Val]ref.Val{}
	for each := from.Iterator(); each.HasNext() == types.True; {
		key := each.Next()
		copied[key] = from.Get(key)
	}
	return copied
}

func merge(base, over ref.Val) ref.Val {
	merged := entries(base)
	maps.Copy(merged, entries(over))
	return types.NewRefValMap(types.DefaultTypeAdapter, merged)
}

func without(base, names ref.Val) ref.Val {
	kept := entries(base)
	for each := names.(traits.Lister).Iterator(); each.HasNext() == types.True; {
		name, ok := each.Next().(types.String)
		if !ok {
			return types.NewErr("without takes a list of names")
		}
		delete(kept, name)
	}
	return types.NewRefValMap(types.DefaultTypeAdapter, kept)
}
