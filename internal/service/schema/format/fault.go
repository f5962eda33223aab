package format

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

var (
	errTooDeep    = fmt.Errorf("it nests more than %d deep", maxDepth)
	errTooComplex = errors.New("the schemas are too intricate to compare")
	errTooCostly  = errors.New("checking it takes too many steps for its size")
)

// fault is an error with the way to its field. The way is put together as a
// walk unwinds, so a walk that finds nothing builds no text.
type fault struct {
	step  string
	cause error
}

// at is nil for nil.
func at(step string, err error) error {
	if err == nil {
		return nil
	}
	return &fault{step, err}
}

func (f *fault) Unwrap() error { return f.cause }

func (f *fault) Error() string {
	const shown = 12
	var steps []string
	var cause error
	for found := true; found; f, found = errors.AsType[*fault](cause) {
		steps, cause = append(steps, fmt.Sprintf("%.100s", f.step)), f.cause
	}
	if len(steps) > shown {
		steps = slices.Replace(steps, shown/2, len(steps)-shown/2, "…")
	}
	return fmt.Sprintf("field %q: %.300s", strings.ReplaceAll(strings.Join(steps, "."), ".[", "["), cause.Error())
}

func index(i int) string { return fmt.Sprintf("[%d]", i) }

// effort bounds a comparison of two schemas.
type effort struct{ steps, depth int }

const (
	maxComparisonSteps = 2_000_000
	maxComparisonDepth = 5 * maxDepth // references lead deeper than the text nests
)

// enter must be followed by leave, whatever it returns.
func (e *effort) enter(steps int) error {
	e.steps, e.depth = e.steps+1+steps, e.depth+1
	if e.depth > maxComparisonDepth {
		e.steps = maxComparisonSteps + 1
	}
	if e.steps > maxComparisonSteps {
		return errTooComplex
	}
	return nil
}

func (e *effort) leave() { e.depth-- }
