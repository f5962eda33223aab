package kafka

import (
	"fmt"
	"reflect"
)

// maxTopicBytes is far past any valid name, so that a mistake still gets Kafka's error.
const maxTopicBytes = 1 << 10

var errLongTopic = fmt.Errorf("%w: a topic's name has more than %d bytes", errProtocol, maxTopicBytes)

// hasLongTopic searches a request of any kind. A name is hashed for each
// partition listed under it, so a long one costs the square of the request's size.
func hasLongTopic(request reflect.Value) bool {
	for i := range request.NumField() {
		list := request.Field(i)
		if list.Kind() != reflect.Slice || list.Type().Elem().Kind() != reflect.Struct {
			continue
		}
		topic, named := list.Type().Elem().FieldByName("Topic")
		for j := range list.Len() {
			entry := list.Index(j)
			if !named && hasLongTopic(entry) ||
				named && topic.Type.Kind() == reflect.String && entry.FieldByIndex(topic.Index).Len() > maxTopicBytes {
				return true
			}
		}
	}
	return false
}
