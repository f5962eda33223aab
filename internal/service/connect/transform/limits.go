package transform

import (
	"slices"
	"strings"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// The limits of one expression.
const (
	maxLength       = 8192 // characters
	maxNesting      = 64
	maxRegexProgram = 500 // instructions
	// maxCost is in CEL's units, of about one operation each, for one record.
	maxCost = 2_000_000
	// maxDepth is for the values that are compared.
	maxDepth  = 100
	maxResult = 8 << 20
	// maxWork bounds the bytes that one call may write or compare.
	maxWork      = 64 << 20
	bytesPerItem = 32
	// maxTime ends a loop over operations that cost more than CEL reckons, such as counting a long text's characters.
	maxTime = 10 * time.Second
)

// CEL's own MemoryLimit is left out, since it makes the time of a loop grow with the square of its length.
func programOptions() []cel.ProgramOption {
	return []cel.ProgramOption{cel.EvalOptions(cel.OptOptimize), cel.CostTracking(bySize{}), cel.CostLimit(maxCost), cel.InterruptCheckFrequency(1)}
}

// weighed is a function that returns its argument, at the cost of all that the argument holds.
const weighed = "@weighed"

// weighOperands wraps what an operation will walk through in one step. A short
// expression can build a value that holds one part a billion times, at next to no cost.
func weighOperands(parsed *ast.AST) {
	factory, id := ast.NewExprFactory(), ast.MaxID(parsed)
	isLiteral := func(e ast.Expr) bool { return e.Kind() == ast.LiteralKind }
	ast.PostOrderVisit(parsed.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		var operands []ast.Expr
		switch call := e.AsCall(); call.FunctionName() {
		case operators.Equals, operators.NotEquals:
			if !slices.ContainsFunc(call.Args(), isLiteral) {
				operands = call.Args()
			}
		case operators.In, "format":
			operands = call.Args()
		case "join":
			if call.IsMemberFunction() {
				operands = []ast.Expr{call.Target()}
			}
		}
		for _, operand := range operands {
			id++
			inner := factory.NewUnspecifiedExpr(id)
			inner.SetKindCase(operand)
			operand.SetKindCase(factory.NewCall(operand.ID(), weighed, inner))
			if place, known := parsed.SourceInfo().GetOffsetRange(operand.ID()); known {
				parsed.SourceInfo().SetOffsetRange(id, place)
			}
		}
	}))
}

// bySize charges for the calls that CEL would count as one operation, whatever they handle.
type bySize struct{}

func (bySize) CallCost(function, _ string, args []ref.Val, result ref.Val) *uint64 {
	switch function {
	case weighed:
		sizes := types.NewSizeCalculator(types.SizeCalculatorMaxDepth(maxDepth), types.SizeCalculatorMaxTraversal(maxCost))
		return new(uint64(sizes.AggregateSize(result)))
	case "json.parse", "json.encode", "merge", "without":
		cost := 1 + size(result)
		for _, arg := range args {
			cost += size(arg)
		}
		return new(uint64(cost))
	}
	switch result.(type) {
	case types.String, types.Bytes:
		return new(uint64(1 + size(result)/10))
	}
	return nil
}

func size(value ref.Val) int64 {
	switch value := value.(type) {
	case types.String:
		return int64(len(value))
	case traits.Sizer:
		n, _ := value.Size().(types.Int)
		return int64(n)
	}
	return 0
}

// CEL counts a call's cost when it has returned, which is too late for those whose work is a product of their arguments.
var workOf = map[string]func(args []ref.Val) int64{
	"replace": func(args []ref.Val) int64 {
		return int64(strings.Count(string(args[0].(types.String)), string(args[1].(types.String)))) * size(args[2])
	},
	"split": func(args []ref.Val) int64 {
		return int64(strings.Count(string(args[0].(types.String)), string(args[1].(types.String)))) * bytesPerItem
	},
	"json.parse": func(args []ref.Val) int64 { return size(args[0]) * bytesPerItem },
	"join":       product, "indexOf": product, "lastIndexOf": product,
	// Each search for a further match may read to the text's end.
	"regex.extractAll": func(args []ref.Val) int64 { return size(args[0]) * size(args[0]) },
	"regex.replace":    func(args []ref.Val) int64 { return size(args[0]) * max(size(args[0]), size(args[2])) },
}

func product(args []ref.Val) int64 {
	if len(args) < 2 {
		return 0
	}
	return size(args[0]) * size(args[1])
}

// guard makes the functions of workOf refuse too much work before they begin it.
func guard(env *cel.Env) (*cel.Env, error) {
	var guarded []cel.EnvOption
	for name, work := range workOf {
		function := env.Functions()[name]
		bindings, err := function.Bindings()
		if err != nil {
			return nil, err
		}
		for _, overload := range function.OverloadDecls() {
			inner := bindings[slices.IndexFunc(bindings, func(b *functions.Overload) bool { return b.Operator == overload.ID() })]
			declare := cel.Overload
			if overload.IsMemberFunction() {
				declare = cel.MemberOverload
			}
			binding := cel.FunctionBinding(func(args ...ref.Val) ref.Val {
				if work(args) > maxWork {
					return types.NewErr("the arguments of %s are too large", name)
				}
				return call(inner, args)
			})
			guarded = append(guarded, cel.Function(name, declare(overload.ID(), overload.ArgTypes(), overload.ResultType(), binding)))
		}
	}
	return env.Extend(guarded...)
}

func call(f *functions.Overload, args []ref.Val) ref.Val {
	switch {
	case f.Unary != nil:
		return f.Unary(args[0])
	case f.Binary != nil:
		return f.Binary(args[0], args[1])
	}
	return f.Function(args...)
}
