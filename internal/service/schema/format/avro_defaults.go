package format

import "fmt"

// maxDefaults is needed because the library encodes every default, with those of the
// fields that it leaves out, and each of some records may hold the one before twice.
const maxDefaults = 200_000

func (names avroNames) checkDefaults() error {
	left := maxDefaults
	for _, t := range names {
		for _, f := range t.fields {
			if f.hasDefault {
				f.of.fill(f.fallback, &left, 0)
			}
		}
	}
	if left < 0 {
		return fmt.Errorf("its defaults hold themselves, or come to more than %d values", maxDefaults)
	}
	return nil
}

// fill counts a default's values off left. For a union, it counts every branch that may take it.
func (t *avroType) fill(value any, left *int, depth int) {
	text, _ := value.(string)
	if *left -= 1 + len(text)/64 + len(t.branches)/16; depth > maxDepth {
		*left = -1
	}
	items, isList := value.([]any)
	members, isObject := value.(map[string]any)
	if *left < 0 || !isList && !isObject {
		return
	}
	for _, branch := range t.branches {
		branch.fill(value, left, depth+1)
	}
	if t.elem != nil {
		for _, item := range items {
			t.elem.fill(item, left, depth+1)
		}
		for key, member := range members {
			*left -= len(key) / 64
			t.elem.fill(member, left, depth+1)
		}
	}
	for i := 0; isObject && i < len(t.fields); i++ {
		member, given := members[t.fields[i].name]
		if !given {
			member = t.fields[i].fallback
		}
		t.fields[i].of.fill(member, left, depth+1)
	}
}
