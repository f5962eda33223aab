package access

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// Entity is what an Event Hubs address names: the namespace, a topic, or
// something below one, such as a partition, a publisher or a consumer group.
type Entity struct {
	Topic string
	Below string // the rest of the path, without slashes at its ends
}

// EntityAt reads the path of an address.
func EntityAt(path string) Entity {
	topic, below, _ := strings.Cut(strings.Trim(path, "/"), "/")
	return Entity{topic, below}
}

// ParseAddress reads a URI, such as the one that a token is signed or presented for.
func ParseAddress(text string) (host string, _ Entity, _ error) {
	uri, err := parseURI(text)
	if err != nil || uri.Host == "" {
		return "", Entity{}, errors.New("it is not a URI")
	}
	return uri.Hostname(), EntityAt(uri.Path), nil
}

// Path is the inverse of EntityAt.
func (e Entity) Path() string { return strings.Trim(e.Topic+"/"+e.Below, "/") }

// Covers reports whether other is e or lies below it. Letter case does not
// count, since some SDKs sign the address in lower case.
func (e Entity) Covers(other Entity) bool {
	return e.Topic == "" || strings.HasPrefix(strings.ToLower(other.Path()+"/"), strings.ToLower(e.Path()+"/"))
}

// LoginEntity admits a client by a SAS token that covers the entity. The token
// may cover less than a topic, so the caller must use the principal for nothing
// but that entity.
func (a Authority) LoginEntity(sas string, entity Entity, now time.Time) (Principal, error) {
	t, err := parseToken(sas)
	if err != nil {
		return Principal{}, fmt.Errorf("%w: %w", ErrBadCredential, err)
	}
	if !t.scope.Covers(entity) {
		return Principal{}, fmt.Errorf("%w: the token is for %.300q, and not for %.300q", ErrBadCredential, t.scope.Path(), entity.Path())
	}
	return a.admitToken(t, now, func(namespace string) string {
		// Of two topics that differ only in letter case, a token opens the one that it spells.
		if t.scope.Topic == "" || a.View.Topic(namespace, t.scope.Topic) != nil {
			return t.scope.Topic
		}
		return a.View.Spelling(namespace, entity.Topic)
	})
}

// Unproven reports whether only --dev admitted the principal, which then knows no secret.
func (p *Principal) Unproven() bool { return p.dev }
