package kafka

import (
	"reflect"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var tagsType = reflect.TypeFor[kmsg.Tags]()

// forgetUnknownTags frees the map that kmsg makes for each entry with such a tag. No handler reads them.
func forgetUnknownTags(entry reflect.Value) {
	for i := range entry.NumField() {
		switch field := entry.Field(i); {
		case field.Type() == tagsType:
			field.SetZero()
		case field.Kind() == reflect.Slice && field.Type().Elem().Kind() == reflect.Struct:
			for j := range field.Len() {
				forgetUnknownTags(field.Index(j))
			}
		}
	}
}
