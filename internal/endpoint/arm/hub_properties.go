package arm

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"strconv"
	"strings"
	"time"

	"caudal/internal/cluster"
)

// hubProperties are a topic's settings in Azure's words.
type hubProperties struct {
	PartitionCount *int32    `json:"partitionCount"`
	Status         *string   `json:"status"`
	UserMetadata   *string   `json:"userMetadata,omitempty"`
	RetentionDays  *int64    `json:"messageRetentionInDays,omitempty"`
	Retention      retention `json:"retentionDescription"`
	Capture        capture   `json:"captureDescription,omitzero"`
	Timestamps     struct {
		Type *string `json:"timestampType"`
	} `json:"messageTimestampDescription"`

	PartitionIDs readOnly `json:"partitionIds"`
	CreatedAt    readOnly `json:"createdAt"`
	UpdatedAt    readOnly `json:"updatedAt,omitempty"`
	Identifier   readOnly `json:"identifier,omitempty"`
}

type retention struct {
	CleanupPolicy  *string `json:"cleanupPolicy,omitempty"`
	Hours          *int64  `json:"retentionTimeInHours"`
	TombstoneHours *int64  `json:"tombstoneRetentionTimeInHours,omitempty"`
	MinLagMinutes  *int64  `json:"minCompactionLagTimeInMinutes,omitempty"`
}

type capture struct {
	Enabled     *bool   `json:"enabled"`
	Encoding    *string `json:"encoding"`
	Interval    *int64  `json:"intervalInSeconds"`
	SizeLimit   *int64  `json:"sizeLimitInBytes"`
	SkipEmpty   *bool   `json:"skipEmptyArchives"`
	Start       *string `json:"start"` // Caudal's own
	Destination struct {
		Name     *string `json:"name"`
		Identity struct {
			Type *string `json:"type"`
		} `json:"identity,omitzero"`
		Properties struct {
			Account    *string `json:"storageAccountResourceId"`
			Container  *string `json:"blobContainer"`
			NameFormat *string `json:"archiveNameFormat"`
		} `json:"properties"`
	} `json:"destination"`
}

const (
	day     = 24 * time.Hour
	forEver = -1

	blobDestination = "EventHubArchive.AzureBlockBlob"
)

var (
	statuses        = enum[string]{"Active": "Active", "Disabled": "Disabled", "SendDisabled": "SendDisabled", "ReceiveDisabled": "ReceiveDisabled"}
	cleanupPolicies = enum[string]{"Delete": "delete", "Compact": "compact", "DeleteOrCompact": "compact,delete"}
	timestampTypes  = enum[string]{"LogAppend": "LogAppendTime", "Create": "CreateTime"}
	// The operator's destination says what kind of store it is, so either name will do.
	destinationNames = enum[bool]{blobDestination: true, "EventHubArchive.AzureDataLake": true}
)

func propertiesOf(t *cluster.Topic) hubProperties {
	value, captures := map[string]string{}, false
	for _, setting := range cluster.Settings {
		var overridden bool
		value[setting.Name], overridden = t.Value(setting)
		captures = captures || overridden && strings.HasPrefix(setting.Name, "capture.")
	}
	ids := make([]string, len(t.Partitions))
	for i := range ids {
		ids[i] = strconv.Itoa(i)
	}
	config := t.Config
	p := hubProperties{
		PartitionCount: new(int32(len(ids))), PartitionIDs: ids, CreatedAt: t.Created,
		Status: new(value["status"]), UserMetadata: unlessEmpty(value["user.metadata"]),
		Retention: retention{CleanupPolicy: cleanupPolicies.word(value["cleanup.policy"]), Hours: inUnits(config.RetentionMs, time.Hour)},
	}
	p.Timestamps.Type = timestampTypes.word(value["message.timestamp.type"])
	if config.RetentionMs != forEver {
		p.RetentionDays = inUnits(config.RetentionMs, day)
	}
	if c := config.Compaction; c.Enabled {
		p.Retention.TombstoneHours, p.Retention.MinLagMinutes = inUnits(c.TombstoneMs, time.Hour), inUnits(c.MinLagMs, time.Minute)
	}
	if c := config.Capture; captures {
		p.Capture = capture{
			Enabled: &c.Enabled, Encoding: &c.Encoding, Interval: &c.IntervalSeconds, SizeLimit: &c.SizeBytes,
			SkipEmpty: &c.SkipEmpty, Start: new(value["capture.start"]),
		}
		d := &p.Capture.Destination
		d.Name, d.Properties.Account = new(blobDestination), new(value["capture.destination"])
		d.Properties.Container, d.Properties.NameFormat = &c.Container, &c.NameFormat
	}
	return p
}

// inUnits rounds milliseconds up.
func inUnits(ms int64, unit time.Duration) *int64 {
	if ms <= 0 {
		return &ms
	}
	return new((ms-1)/unit.Milliseconds() + 1)
}

func unlessEmpty(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// changesFrom returns the settings in which p differs from what the hub shows. So a
// client that sends back a rounded value leaves the exact one alone.
func (p hubProperties) changesFrom(shown hubProperties) (map[string]string, error) {
	// Such a client has both spellings of the retention, and has changed at most one.
	asked := p
	if p.Retention.Hours != nil && p.RetentionDays != nil {
		if same(p.Retention.Hours, shown.Retention.Hours) {
			asked.Retention.Hours = nil
		}
		if same(p.RetentionDays, shown.RetentionDays) {
			asked.RetentionDays = nil
		}
	}
	given, was := asked.settings(), shown.settings()
	delete(was.values, "retention.ms")
	maps.DeleteFunc(given.values, func(name, value string) bool {
		former, has := was.values[name]
		return has && former == value
	})
	if given.values["retention.ms"] == "0" {
		return nil, fmt.Errorf("%w: a retention of 0 would keep nothing; -1 is for ever", cluster.ErrInvalid)
	}
	return given.values, given.err
}

func same(given, shown *int64) bool { return shown != nil && *given == *shown }

// settings collects the values of the properties that are given.
type settings struct {
	values map[string]string
	err    error
}

func (p hubProperties) settings() *settings {
	s := &settings{values: map[string]string{}}
	s.word("status", "status", statuses, p.Status)
	s.word("cleanup.policy", "cleanupPolicy", cleanupPolicies, p.Retention.CleanupPolicy)
	s.word("message.timestamp.type", "timestampType", timestampTypes, p.Timestamps.Type)
	s.span("retention.ms", "messageRetentionInDays", p.RetentionDays, day)
	s.span("retention.ms", "retentionTimeInHours", p.Retention.Hours, time.Hour) // The finer one wins.
	s.span("delete.retention.ms", "tombstoneRetentionTimeInHours", p.Retention.TombstoneHours, time.Hour)
	s.span("min.compaction.lag.ms", "minCompactionLagTimeInMinutes", p.Retention.MinLagMinutes, time.Minute)
	put(s, "user.metadata", p.UserMetadata)

	c, d := p.Capture, p.Capture.Destination
	put(s, "capture.enabled", c.Enabled)
	put(s, "capture.encoding", c.Encoding)
	put(s, "capture.interval.seconds", c.Interval)
	put(s, "capture.size.bytes", c.SizeLimit)
	put(s, "capture.skip.empty", c.SkipEmpty)
	put(s, "capture.start", c.Start)
	put(s, "capture.destination", d.Properties.Account)
	put(s, "capture.container", d.Properties.Container)
	put(s, "capture.name.format", d.Properties.NameFormat)
	_, err := destinationNames.parseGiven("the destination's name", d.Name)
	s.err = errors.Join(s.err, err, only("the destination's identity", d.Identity.Type, "SystemAssigned", "capture acts as the namespace"))
	return s
}

func put[T any](s *settings, setting string, given *T) {
	if given != nil {
		s.values[setting] = fmt.Sprint(*given)
	}
}

func (s *settings) word(setting, property string, words enum[string], given *string) {
	value, err := words.parseGiven(property, given)
	s.err = cmp.Or(s.err, err)
	put(s, setting, value)
}

// span takes Azure's largest number, as it does -1, for ever.
func (s *settings) span(setting, property string, given *int64, unit time.Duration) {
	switch most := math.MaxInt64 / unit.Milliseconds(); {
	case given == nil:
	case *given == forEver, *given == math.MaxInt64:
		put(s, setting, new(forEver))
	case *given < 0, *given > most+1:
		s.err = cmp.Or(s.err, fmt.Errorf("%w: %s cannot be %d", cluster.ErrInvalid, property, *given))
	default: // The longest setting is shown rounded up, as most+1.
		put(s, setting, new(min(*given, most)*unit.Milliseconds()))
	}
}
