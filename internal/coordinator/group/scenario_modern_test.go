package group

import (
	"cmp"
	"fmt"
	"strings"
)

// shares reads words such as orders/013, and skips "none".
func (c command) shares(words []string) (shares []Share) {
	for _, word := range words {
		if name, digits, ok := strings.Cut(word, "/"); ok {
			share := Share{TopicID: topicID(name), Topic: name}
			for _, digit := range digits {
				share.Partitions = append(share.Partitions, digit-'0')
			}
			shares = append(shares, share)
		}
	}
	return shares
}

func formatShares(shares []Share) string {
	var words []string
	for _, s := range shares {
		word := cmp.Or(s.Topic, topicName(s.TopicID)) + "/"
		for _, index := range s.Partitions {
			word += fmt.Sprint(index)
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func formatAssignment(assignment []byte) string {
	if shares, legible := sharesIn(assignment); legible {
		return formatShares(shares)
	}
	return string(assignment)
}

// beat sends only what the command gives, unless that has "join" or "full".
func (s *scenario) beat(st *step, c command) {
	name, caller := c.subject(), s.caller(c)
	var r Beat
	if c.HasArg("join") || c.HasArg("full") {
		r = modernJoin(caller.Identity, "orders")
	}
	if r.Caller = caller; c.HasArg("join") {
		r.Generation = JoinEpoch
	}
	text := func(key string) Optional[string] { return Optional[string]{c.text(key, ""), c.HasArg(key)} }
	r.Pattern, r.Assignor = text("pattern"), text("assignor")
	if r.Pattern.Given {
		r.Topics = Optional[[]string]{}
	}
	if c.HasArg("topics") {
		r.Topics = given(c.list("topics"))
	}
	if c.HasArg("owned") {
		r.Owned = given(c.shares(c.list("owned")))
	}
	result, err := s.send(st, scenarioGroup, r, name)
	st.Replies = append(st.Replies, func() {
		if err != nil {
			s.printOutcome(err)
			return
		}
		s.clients[name].MemberID, s.clients[name].Generation = result.MemberID, result.Epoch
		line := fmt.Sprintf("epoch %d", result.Epoch)
		if result.Assignment.Given {
			line += fmt.Sprintf(" [%s]", formatShares(result.Assignment.Value))
		}
		if c.HasArg("pace") {
			line += fmt.Sprintf(", again in %s", result.Interval)
		}
		s.printf("%s", line)
	})
}

func (s *scenario) describeModern(d Description) {
	s.printf("%s, epoch %d, %s targets of epoch %d", d.State, d.Generation, d.Protocol, d.TargetEpoch)
	for _, m := range d.Members {
		name := m.MemberID
		if m.Standing.Classic {
			name += " (classic)"
		}
		s.printf("%s: epoch %d, holds [%s], target [%s]", name, m.Standing.Epoch, formatShares(m.Standing.Held), formatShares(m.Standing.Target))
	}
}
