package capture

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/service/capture/archive"
	"caudal/internal/service/capture/store"
)

// everyNamespace, among a destination's namespaces, admits all.
const everyNamespace = "*"

// The longest names that every kind of store takes.
const maxPath, maxPathPart = 900, 255

// Destination is a place that the operator has named.
type Destination struct {
	Store store.Store
	// Namespaces may use it, and so may those whose identity has the storage role for it.
	Namespaces []string
	// OnDisk says that its files are the server's, which takes a real credential.
	OnDisk bool
	// WholeAccount says that a topic's container is a real one, and not a folder.
	WholeAccount bool
}

var destinationName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,62}$`)

// AddDestination takes NAME=LOCATION, the latter as store.Parse does. It makes a folder that is missing.
func (c *Config) AddDestination(text string) error {
	name, where, ok := strings.Cut(text, "=")
	if name = strings.ToLower(strings.TrimSpace(name)); !ok || !destinationName.MatchString(name) {
		return errors.New("a capture destination must be NAME=LOCATION, with a name of letters, digits, _ and -")
	}
	if c.Destinations[name] != nil {
		return fmt.Errorf("the capture destination %s is named twice", name)
	}
	d, err := openDestination(where)
	if err != nil {
		return fmt.Errorf("the capture destination %s: %w", name, err)
	}
	if c.Destinations == nil {
		c.Destinations = map[string]*Destination{}
	}
	c.Destinations[name] = d
	return nil
}

func openDestination(text string) (*Destination, error) {
	l, err := store.Parse(text)
	if err != nil {
		return nil, err
	}
	d := &Destination{Namespaces: l.Namespaces, OnDisk: l.Kind == store.OnDisk, WholeAccount: l.Path == ""}
	if len(d.Namespaces) == 0 {
		d.Namespaces = []string{cluster.DefaultNamespace}
	}
	if d.OnDisk {
		// A share that is away must not stop the node. Capture reports it.
		_ = os.MkdirAll(l.Path, 0o755)
	}
	d.Store, err = l.Open()
	return d, err
}

func (d *Destination) admits(namespace *cluster.Namespace, name string) bool {
	return slices.Contains(d.Namespaces, namespace.Name) || slices.Contains(d.Namespaces, everyNamespace) || access.MayStore(namespace, name)
}

// owner is the namespace whose files need not lie in a folder of its name.
func (d *Destination) owner() string {
	if len(d.Namespaces) == 0 || d.Namespaces[0] == everyNamespace {
		return cluster.DefaultNamespace
	}
	return d.Namespaces[0]
}

// place returns a file's name within the destination. At the top of a destination or of a
// container, a folder with a namespace's name is that namespace's, and the rest is the owner's.
// A name that would lie elsewhere is put below the namespace's own folder.
func (d *Destination) place(view *cluster.View, t *cluster.Topic, index int32, at time.Time) (string, error) {
	c := t.Config.Capture
	name := archive.Name{Namespace: t.Namespace, Topic: t.Name, Partition: index, Time: at}.In(c.NameFormat, c.Encoding)
	top, _, _ := strings.Cut(name, "/")
	container, folders := "", []string{c.Container, top}
	if !d.WholeAccount {
		name = path.Join(c.Container, name)
	} else if container, folders = c.Container, folders[1:]; container == "" {
		return "", fmt.Errorf("the destination %s is a storage account, so it needs capture.container (--blob-container)", c.Destination)
	}
	whose := d.owner()
	for _, folder := range slices.Backward(folders) {
		if namespace := view.Namespace(folder); namespace != nil {
			whose = namespace.Name
		}
	}
	if whose != t.Namespace {
		name = path.Join(t.Namespace, name)
	}
	name = path.Join(container, name)
	if len(name) > maxPath || slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool { return len(part) > maxPathPart }) {
		return "", fmt.Errorf("a file's name may have %d characters, and %d between slashes", maxPath, maxPathPart)
	}
	return name, nil
}

// destinations are those that a node knows.
type destinations struct {
	named map[string]*Destination
	// own is the folder within the data folder, or nil.
	own *Destination
	dev bool
}

func newDestinations(o Options) destinations {
	all := destinations{named: o.Destinations, dev: o.Dev}
	if o.Folder != "" {
		all.own = &Destination{Store: store.Folder(o.Folder), Namespaces: []string{everyNamespace}, OnDisk: true}
	}
	return all
}

// lane is one name for all that the operator has not named, so that tenants cannot multiply lanes.
func (all destinations) lane(name string) string {
	if all.named[name] == nil {
		return everyNamespace
	}
	return name
}

// find says the same of a destination that is missing and of one that is another namespace's.
func (all destinations) find(view *cluster.View, namespace, name string) (*Destination, error) {
	n := view.Namespace(namespace)
	if n == nil {
		return nil, cluster.ErrUnknownNamespace
	}
	d, alone := all.named[name], len(view.Members()) == 1
	switch {
	case d != nil && d.admits(n, name):
		return d, nil
	case d == nil && alone && all.own != nil && (name == cluster.DefaultDestination || all.dev):
		return all.own, nil
	case d == nil && !alone && name == cluster.DefaultDestination:
		return nil, errors.New("a cluster needs a folder that all nodes share, or a cloud's storage: start each node with --capture-destination default=LOCATION")
	}
	usable := slices.DeleteFunc(slices.Sorted(maps.Keys(all.named)), func(other string) bool { return !all.named[other].admits(n, other) })
	if alone && all.own != nil && all.named[cluster.DefaultDestination] == nil {
		usable = append(usable, cluster.DefaultDestination+" (the folder capture in the data folder)")
	}
	advice := "it may use none"
	if len(usable) > 0 {
		advice = "it may use " + strings.Join(usable, ", ")
	}
	return nil, fmt.Errorf("the namespace %s has no capture destination %q; %s. The operator names them with caudal serve --capture-destination", namespace, name, advice)
}
