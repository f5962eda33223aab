package cli

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"caudal/internal/cluster"
	"caudal/internal/endpoint/admin"
)

func (p *planner) planHubs(s scope, declared []declaredHub) error {
	if declared == nil {
		return nil
	}
	var listed admin.Topics
	if err := p.read(s, "/topics", &listed); err != nil {
		return err
	}
	// Event Hubs ignores letter case, and Kafka does not: the exact name comes first.
	was, kept := map[string]admin.Topic{}, map[string]bool{}
	for _, t := range listed.Topics {
		was[strings.ToLower(t.Name)] = t
	}
	for _, t := range listed.Topics {
		was["="+t.Name] = t
	}
	for _, d := range declared {
		t, exists := was["="+d.Name]
		if !exists {
			t, exists = was[strings.ToLower(d.Name)]
		}
		kept[t.Name] = true
		if err := p.planHub(scope{&d.origin, s.namespace, cmp.Or(t.Name, d.Name), !exists, s.planned}, d, t); err != nil {
			return err
		}
	}
	for _, t := range listed.Topics {
		if !kept[t.Name] {
			p.pruneFrom(s, "hubs", "hub", s.name(t.Name), "/topics/"+url.PathEscape(t.Name))
		}
	}
	return nil
}

func (p *planner) planHub(s scope, d declaredHub, was admin.Topic) error {
	partitions := *cmp.Or(d.Partitions, new(int32(was.PartitionCount)))
	var changes []change
	if int(partitions) < was.PartitionCount {
		return d.fault("partitions", fmt.Errorf("the hub %s has %d partitions, and can only gain more", s.name(""), was.PartitionCount))
	} else if int(partitions) > was.PartitionCount {
		changes = append(changes, change{"partitions", was.PartitionCount, partitions})
	}
	settings := map[string]string{}
	maps.Copy(settings, was.Settings)
	maps.Copy(settings, d.Settings)
	if err := s.planned.CheckTopicAlone(s.hub, partitions, settings); err != nil {
		return d.fault("", err)
	}
	present := map[string]string{}
	if !s.isNew {
		for _, setting := range cluster.Settings {
			present[setting.Name], _ = (&cluster.Topic{Overrides: was.Settings}).Value(setting)
		}
	}
	do := p.calling(http.MethodPatch, s.path(), admin.TopicChange{PartitionCount: partitions, Settings: d.Settings})
	if s.isNew {
		do = p.calling(http.MethodPost, adminPath(s.namespace, "")+"/topics", admin.NewTopic{Name: d.Name, PartitionCount: partitions, Hub: true, Settings: d.Settings})
	}
	p.add(s.isNew, step{Kind: "hub", Name: s.name(""), Changes: append(changes, differences(present, d.Settings)...), line: d.line, do: do})
	return cmp.Or(p.planGroups(s, d.Groups), p.planRules(s, d.Rules))
}

func (p *planner) planGroups(s scope, declared []declaredGroup) error {
	if declared == nil {
		return nil
	}
	was := admin.ConsumerGroups{Groups: []admin.ConsumerGroup{{Name: cluster.DefaultConsumerGroup}}}
	if err := p.read(s, consumerGroupsPath, &was); err != nil {
		return err
	}
	for _, d := range declared {
		var group admin.ConsumerGroup
		if at := slices.IndexFunc(was.Groups, func(g admin.ConsumerGroup) bool { return strings.EqualFold(g.Name, d.Name) }); at >= 0 {
			group = was.Groups[at]
			was.Groups = slices.Delete(was.Groups, at, at+1)
		}
		var changes []change
		if d.UserMetadata != nil && *d.UserMetadata != group.UserMetadata {
			changes = []change{{"user_metadata", group.UserMetadata, *d.UserMetadata}}
		}
		do := p.calling(http.MethodPut, s.path()+consumerGroupsPath+"/"+url.PathEscape(d.Name), d.ConsumerGroupChange)
		p.add(group.Name == "", step{Kind: "consumer group", Name: s.name(d.Name), Changes: changes, line: d.line, do: do})
	}
	for _, g := range was.Groups {
		if g.Name != cluster.DefaultConsumerGroup {
			p.pruneFrom(s, "consumer_groups", "consumer group", s.name(g.Name), consumerGroupsPath+"/"+url.PathEscape(g.Name))
		}
	}
	return nil
}
