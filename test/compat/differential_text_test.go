package compat

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// walkFields visits a message's plain values. An element of a list is named after its subject, so order does not count.
func walkFields(v reflect.Value, path string, visit func(path string, field reflect.Value)) {
	switch {
	case v.Kind() == reflect.Pointer && !v.IsNil():
		walkFields(v.Elem(), path, visit)
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			if name := v.Type().Field(i).Name; name != "UnknownTags" && name != "Version" {
				walkFields(v.Field(i), strings.TrimPrefix(path+"."+name, "."), visit)
			}
		}
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Struct:
		seen := map[string]int{}
		for i := range v.Len() {
			subject := subjectOf(v.Index(i))
			walkFields(v.Index(i), fmt.Sprintf("%s[%s%s]", path, subject, strings.Repeat("+", seen[subject])), visit)
			seen[subject]++
		}
	default:
		visit(path, v)
	}
}

func subjectOf(element reflect.Value) string {
	var subject []string
	for _, name := range []string{
		"Topic", "Partition", "Name", "Group", "MemberID", "User", "Key", "Type", "Mechanism", "ProducerID", "FirstOffset",
		"ResourceType", "ResourceName", "ResourcePatternType", "Principal", "Host", "Operation", "PermissionType",
	} {
		if field := reflect.Indirect(element.FieldByName(name)); field.IsValid() {
			subject = append(subject, fmt.Sprint(field))
		}
	}
	if entity := element.FieldByName("Entity"); entity.IsValid() { // of a quota
		for i := range entity.Len() {
			subject = append(subject, subjectOf(entity.Index(i)))
		}
		slices.Sort(subject)
	}
	return strings.Join(subject, ",")
}

func errorCodes(response kmsg.Response) (codes []int16) {
	walkFields(reflect.ValueOf(response), "", func(path string, field reflect.Value) {
		if strings.HasSuffix(path, "ErrorCode") {
			codes = append(codes, int16(field.Int()))
		}
	})
	return codes
}

func fieldText(path string, field reflect.Value) string {
	switch value := field.Interface().(type) {
	case int16:
		if strings.HasSuffix(path, "ErrorCode") {
			return cmp.Or(kerr.TypedErrorForCode(value), &kerr.Error{Message: "NONE"}).Message
		}
	case int64:
		if strings.Contains(path, "Time") {
			return timeText(value)
		}
	case [16]byte:
		return fmt.Sprint("#", value[15])
	case []byte:
		if strings.HasSuffix(path, ".Records") {
			return batchesText(value, func(any, bool) {})
		}
		return fmt.Sprintf("%q", value)
	case []int32: // of partitions
		return fmt.Sprint(slices.Sorted(slices.Values(value)))
	case string:
		return fmt.Sprintf("%q", value)
	}
	return fmt.Sprint(field)
}

// timeText tells the times that the sequences choose, all close to epoch, from those of a server's clock.
func timeText(ms int64) string {
	switch {
	case ms < epoch:
		return fmt.Sprint(ms)
	case ms < epoch+60_000:
		return fmt.Sprint("epoch+", ms-epoch)
	}
	return "later"
}

// batchesText leaves out a partial batch at the end, as clients do.
func batchesText(data []byte, translate func(any, bool)) string {
	var text strings.Builder
	for len(data) >= batchHeaderEnd {
		var b kmsg.RecordBatch
		if b.ReadFrom(data) != nil {
			break
		}
		translate(&b, false)
		if b.Attributes&controlBatch != 0 { // Only a marker's key says what it is.
			var marker kmsg.Record
			if marker.ReadFrom(b.Records) == nil {
				b.Records = marker.Key
			}
		}
		fmt.Fprintf(&text, "(%d+%d attributes %#x producer %d/%d/%d time %s sum %x)", b.FirstOffset, b.LastOffsetDelta, b.Attributes,
			b.ProducerID, b.ProducerEpoch, b.FirstSequence, timeText(b.MaxTimestamp), crc32.ChecksumIEEE(b.Records))
		data = data[batchLengthEnd+b.Length:]
	}
	return text.String()
}

func requestText(request kmsg.Request) string {
	text := fmt.Sprintf("%s v%d", kmsg.NameForKey(request.Key()), request.GetVersion())
	walkFields(reflect.ValueOf(request), "", func(path string, field reflect.Value) {
		if !field.IsZero() || field.Kind() == reflect.Int64 {
			text += fmt.Sprintf(" %s=%.300s", path[strings.LastIndex(path, ".")+1:], fieldText(path, field))
		}
	})
	return text
}

// incomparable are the fields that are prose, or tell of the cluster's shape and history.
var incomparable = regexp.MustCompile(`^(Brokers|ClusterID|ControllerID)|CurrentLeader|ErrorRecords|ConfigSynonyms|\[min.insync.replicas\].Source|` +
	`(ErrorMessage|Documentation|ThrottleMillis|Leader|Replicas|ISR|ReplicationFactor|CoordinatorEpoch)$`)

// answerFields are a response's fields by path. Beside an error, nothing else has a meaning.
func answerFields(response kmsg.Response) map[string]string {
	fields := map[string]string{}
	_, hasCommittedEpochs := response.(*kmsg.OffsetFetchResponse)
	walkFields(reflect.ValueOf(response), "", func(path string, field reflect.Value) {
		if !incomparable.MatchString(path) && (hasCommittedEpochs || !strings.HasSuffix(path, "LeaderEpoch")) {
			fields[path] = fieldText(path, field)
		}
	})
	for path, value := range fields {
		if failed, isCode := strings.CutSuffix(path, "ErrorCode"); isCode && value != "NONE" {
			for other := range fields {
				if other != path && strings.HasPrefix(other, failed) {
					delete(fields, other)
				}
			}
		}
	}
	return fields
}
