package mirror

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"caudal/internal/cluster"
)

const (
	// settingsPerSurvey is how many topics take their turn at a time, since each answer has some forty settings.
	settingsPerSurvey = 200
	// sideBySide is how many changes wait for this cluster at once.
	sideBySide = 16
)

// surveyor follows all of the source but its events. It works on the node that leads the metadata.
type surveyor struct {
	topics, groups *regexp.Regexp
	// turn is full during a survey, which alone uses next and copied.
	turn chan struct{}
	// next counts the topics whose settings have had their turn.
	next   int
	copied *copiedOffsets
	last   atomic.Pointer[findings]
}

// findings are what a survey has to report.
type findings struct {
	Time time.Time `json:"time"`
	// Failure says why topics or offsets are not up to date. A warning is about settings.
	Failure  string   `json:"failure,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// Unmirrored says why each of some topics lacks partitions here.
	Unmirrored map[string]string `json:"unmirrored,omitempty"`
	Groups     int               `json:"groups"`
	// PassedOver is a group with an offset that must wait for another survey.
	PassedOver string `json:"passed_over,omitempty"`
}

func (s *surveyor) open(m *cluster.Mirror, former *worker) (err error) {
	if s.turn, s.copied = make(chan struct{}, 1), new(copiedOffsets); former != nil {
		// A call may still be in a survey of the former worker.
		s.turn, s.copied = former.surveyor.turn, former.surveyor.copied
	}
	if s.topics, err = compilePattern(m.Topics); err == nil {
		s.groups, err = compilePattern(m.Groups)
	}
	return err
}

func (w *worker) keepSurveying() {
	for more := true; more; more = pause(w.ctx, w.interval()) {
		if w.cluster.Controller() != w.cluster.Self() {
			continue
		}
		switch w.mirror.State {
		case cluster.MirrorRunning:
			_, _ = w.surveyOnce(w.ctx, false) // Its findings are kept for reports.
		case cluster.MirrorPromoting:
			// The node that began it may have been lost.
			if _, err := w.finishPromotion(w.ctx, w.mirror); err != nil && w.ctx.Err() == nil {
				w.logger.Warn("cannot finish a promotion; will try again", "error", err)
			}
		}
	}
}

// surveyNow is for a caller who waits until all is up to date.
func (w *worker) surveyNow(ctx context.Context) (findings, error) {
	if w.mirror.State != cluster.MirrorRunning {
		return findings{}, fmt.Errorf("%w: the mirror is %s", cluster.ErrConflict, w.mirror.State)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(w.ctx, cancel)()
	return w.surveyOnce(ctx, true)
}

func (w *worker) surveyOnce(ctx context.Context, thorough bool) (findings, error) {
	select {
	case w.surveyor.turn <- struct{}{}:
		defer func() { <-w.surveyor.turn }()
	case <-ctx.Done():
		return findings{}, ctx.Err()
	}
	found := findings{Time: time.Now().UTC(), Unmirrored: map[string]string{}}
	topics, err := w.source.topics(ctx, nil)
	if err == nil {
		w.followTopics(ctx, topics, thorough, &found)
		if !w.mirror.NoGroups {
			err = w.copyOffsets(ctx, &found)
		}
	}
	if ctx.Err() != nil {
		return findings{}, ctx.Err()
	}
	if err != nil {
		found.Failure = err.Error()
	}
	w.surveyor.last.Store(&found)
	return found, nil
}

func (w *worker) owns(t *cluster.Topic) bool {
	return t != nil && t.Origin != nil && t.Origin.Mirror == w.mirror.Serial
}

func (w *worker) followTopics(ctx context.Context, theirs map[string]*kmsg.MetadataResponseTopic, thorough bool, found *findings) {
	var names, known, asked []string
	view := w.cluster.View()
	for _, name := range slices.Sorted(maps.Keys(theirs)) {
		switch t := view.Topic(w.mirror.Namespace, name); {
		case w.owns(t) && isSuccessor(*t.Origin, theirs[name]): // Its partitions have halted, and its settings stay.
		case w.owns(t):
			names, known = append(names, name), append(known, name)
		case strings.HasPrefix(name, "__") && w.mirror.Owner == "": // Such names are a cluster's own by custom.
		case w.surveyor.topics.MatchString(name):
			if names = append(names, name); t == nil || w.mirror.Adopt {
				asked = append(asked, name)
			}
		}
	}
	for i := 0; i < len(known) && (thorough || i < settingsPerSurvey); i++ {
		asked = append(asked, known[w.surveyor.next%len(known)])
		w.surveyor.next++
	}
	settings, warning := map[string]map[string]string{}, ""
	for some := range slices.Chunk(asked, settingsPerSurvey) {
		told, err := w.source.settings(ctx, some)
		if maps.Copy(settings, told); err != nil {
			warning = fmt.Sprintf("the source does not give its topics' settings: %s", err)
		}
	}
	if warning != "" {
		found.Warnings = append(found.Warnings, warning)
	}

	var mu sync.Mutex
	var changing errgroup.Group
	changing.SetLimit(sideBySide)
	for _, name := range names {
		changing.Go(func() error {
			t, err := w.followTopic(ctx, theirs[name], settings[name])
			var refusal error
			if err == nil {
				refusal = w.followSettings(ctx, t, settings[name])
			}
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				found.Unmirrored[name] = err.Error()
			} else if refusal != nil {
				found.Warnings = append(found.Warnings, fmt.Sprintf("a setting of %s is not copied: %s", name, refusal))
			}
			return nil
		})
	}
	_ = changing.Wait() // None fails.
	slices.Sort(found.Warnings)
}

// followTopic returns the mirror's topic, with as many partitions as the source's.
func (w *worker) followTopic(ctx context.Context, theirs *kmsg.MetadataResponseTopic, settings map[string]string) (t *cluster.Topic, err error) {
	m, name, partitions := w.mirror, *theirs.Topic, len(theirs.Partitions)
	origin := cluster.Origin{Mirror: m.Serial, Topic: theirs.TopicID}
	switch t = w.cluster.View().Topic(m.Namespace, name); {
	case theirs.ErrorCode != 0:
		return nil, fmt.Errorf("at the source: %w", kerr.ErrorForCode(theirs.ErrorCode))
	case t == nil:
		if origin.Starts, err = w.source.starts(ctx, name, partitions); err != nil {
			return nil, err
		}
		first, _ := changesFor(m, new(cluster.Topic), firstSettings(m, settings)) // followSettings reports a refusal.
		t, err = w.cluster.CreateTopic(ctx, cluster.NewTopic{Namespace: m.Namespace, Name: name, Partitions: int32(partitions), Settings: first, Origin: &origin}, false)
		if err == nil {
			w.session.Audit("topic created", "topic", name, "partitions", partitions, "mirror", m.Name)
		}
	case w.owns(t):
	case t.Origin != nil:
		return nil, errors.New("another mirror has a topic of this name")
	case t.ID == origin.Topic && m.Owner == "": // The sides of a pair show the same ids.
		return nil, errors.New("the source's topic is this very topic")
	case !m.Adopt:
		return nil, errors.New("a topic of this name exists here; delete it, or let the mirror adopt it")
	case len(t.Partitions) > partitions:
		return nil, fmt.Errorf("it has %d partitions here and %d at the source", len(t.Partitions), partitions)
	default:
		if t, err = w.cluster.AdoptTopic(ctx, t, origin); err == nil {
			w.session.Audit("topic adopted", "topic", name, "mirror", m.Name)
		}
	}
	if err == nil && len(t.Partitions) < partitions {
		t, err = w.cluster.GrowTopic(ctx, t, int32(partitions), nil, false)
	}
	return t, err
}

func (w *worker) followSettings(ctx context.Context, t *cluster.Topic, settings map[string]string) error {
	changes, refusal := changesFor(w.mirror, t, settings)
	if len(changes) == 0 {
		return refusal
	}
	_, err := w.cluster.AlterTopic(ctx, t, changes, false, false)
	return errors.Join(refusal, err)
}
