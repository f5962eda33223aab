package schema

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"caudal/internal/access"
	"caudal/internal/cluster"
)

// Level says which earlier versions a new one must agree with, and which way.
type Level string

// The levels. Backward means that the new schema reads the old one's data. The transitive ones check every version, not only the latest.
const (
	None               Level = "NONE"
	Backward           Level = "BACKWARD"
	Forward            Level = "FORWARD"
	Full               Level = "FULL"
	BackwardTransitive Level = "BACKWARD_TRANSITIVE"
	ForwardTransitive  Level = "FORWARD_TRANSITIVE"
	FullTransitive     Level = "FULL_TRANSITIVE"
)

// ParseLevel takes any letter case, and a dash for the underscore.
func ParseLevel(text string) (Level, error) {
	return parseChoice(text, ErrBadLevel, None, Backward, Forward, Full, BackwardTransitive, ForwardTransitive, FullTransitive)
}

// Azure spells the level as Azure's resource manager spells None, Backward and Forward.
func (l Level) Azure() string {
	return string(l[:min(len(l), 1)]) + strings.ToLower(string(l[min(len(l), 1):]))
}

// Mode says what may be written.
type Mode string

// The modes. In Import, the caller gives each schema its id, and compatibility is not checked.
const (
	ReadWrite Mode = "READWRITE"
	ReadOnly  Mode = "READONLY"
	// Frozen, as the registry's mode, is ReadOnly that no subject can override.
	Frozen Mode = "READONLY_OVERRIDE"
	Import Mode = "IMPORT"
)

// ParseMode takes any letter case.
func ParseMode(text string) (Mode, error) {
	return parseChoice(text, ErrBadMode, ReadWrite, ReadOnly, Frozen, Import)
}

func parseChoice[T ~string](text string, refusal error, choices ...T) (T, error) {
	if choice := T(strings.ReplaceAll(strings.ToUpper(text), "-", "_")); slices.Contains(choices, choice) {
		return choice, nil
	}
	return "", fmt.Errorf("%w: %.50q is none of %v", refusal, text, choices)
}

// Switch is a setting that is on, off or, if empty, not set.
type Switch string

// Its positions.
const (
	On  Switch = "on"
	Off Switch = "off"
)

// SwitchTo is On or Off.
func SwitchTo(on bool) Switch {
	if on {
		return On
	}
	return Off
}

// Settings are a subject's or the whole registry's. An empty one is not set.
type Settings struct {
	Compatibility Level `json:"compatibility,omitempty"`
	Mode          Mode  `json:"mode,omitempty"`
	// Normalize stores new schemas in their normal form.
	Normalize Switch `json:"normalize,omitempty"`
}

// inForce takes the empty name for the registry.
func (s *state) inForce(name string) Settings {
	own, all := s.subject(name).Settings, s.head.Settings
	if group := s.groupOf(name); group != nil {
		all.Compatibility = group.Compatibility
	}
	if all.Mode == Frozen {
		own.Mode = Frozen
	}
	return Settings{cmp.Or(own.Compatibility, all.Compatibility, Backward), cmp.Or(own.Mode, all.Mode, ReadWrite), cmp.Or(own.Normalize, all.Normalize, Off)}
}

func (s *state) writable(name string) error {
	if mode := s.inForce(name).Mode; mode == ReadOnly || mode == Frozen {
		return fmt.Errorf("%w: the mode is %s", ErrNotPermitted, mode)
	}
	return nil
}

// Settings returns what is set on a subject or, for the empty name, on the registry, and what is in force there.
func (r Registry) Settings(ctx context.Context, subject string) (own, inForce Settings, _ error) {
	s, err := r.read(ctx)
	if err != nil {
		return own, inForce, err
	}
	return s.own(subject), s.inForce(subject), nil
}

func (s *state) own(subject string) Settings {
	if subject == "" {
		return s.head.Settings
	}
	return s.subject(subject).Settings
}

// Configure stores what change makes of those settings. Without force, Import is only for where there are no schemas yet.
func (r Registry) Configure(ctx context.Context, subject string, force bool, change func(*Settings)) error {
	if err := checkSubject(subject); err != nil && subject != "" {
		return err
	}
	return r.change(ctx, access.ManageSchemas, "schema settings changed", func(e *edit) error {
		former := e.own(subject)
		settings := former
		if change(&settings); settings == former {
			return nil
		}
		sub := e.subject(subject)
		switch {
		case settings.Mode == former.Mode:
			if err := e.writable(subject); err != nil {
				return err
			}
		case settings.Mode == Import && !force && (len(sub.byID) > 0 || subject == "" && e.list(false) != nil):
			return fmt.Errorf("%w: there are schemas already, so the mode IMPORT needs force", ErrNotPermitted)
		}
		e.details = []any{"subject", subject, "compatibility", settings.Compatibility, "mode", settings.Mode, "normalize", settings.Normalize}
		if subject == "" {
			e.newHead.Settings = settings
			return nil
		}
		sub.Settings = settings
		e.putSubject(subject, sub)
		return e.roomForSubject(subject)
	})
}

func (s *state) roomForSubject(name string) error {
	if s.subjects[name] == nil && len(s.subjects) >= MaxVersions {
		return fmt.Errorf("%w: a namespace may have %d subjects", cluster.ErrLimit, MaxVersions)
	}
	return nil
}

func checkSubject(name string) error {
	if err := cluster.CheckSubject(name); err != nil {
		return fmt.Errorf("%w%s", ErrBadSubject, strings.TrimPrefix(err.Error(), cluster.ErrInvalid.Error()))
	}
	return nil
}
