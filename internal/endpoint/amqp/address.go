package amqp

import (
	"fmt"
	"slices"
	"strings"

	"caudal/internal/access"
	"caudal/internal/cluster"
)

// The nodes that take requests.
const (
	cbsNode        = "$cbs"
	managementNode = "$management"
)

const anyPartition = -1

// address is where a link leads.
type address struct {
	entity access.Entity
	node   string // unless empty, the link is to no hub

	partition        int32
	group, publisher string
}

// parseAddress takes a path, with or without a leading slash, or a whole URI.
// reads says that the client wants to receive.
func parseAddress(text string, reads bool) (a address, err error) {
	a = address{entity: access.EntityAt(text), partition: anyPartition}
	if strings.Contains(text, "://") {
		if _, a.entity, err = access.ParseAddress(text); err != nil {
			return a, errNoEntity
		}
	}
	switch path := strings.ToLower(a.entity.Path()); {
	case path == cbsNode || path == managementNode:
		a.node = path
	case strings.EqualFold(a.entity.Below, managementNode):
		a.node = managementNode
	default:
		err = a.readHubPath(reads)
	}
	return a, err
}

// The addresses of a hub to which a client sends, and from which it reads. Capitals stand for a name.
var (
	sendForms = []string{"HUB", "HUB/Partitions/N", "HUB/Publishers/NAME"}
	readForms = []string{"HUB/ConsumerGroups/GROUP/Partitions/N"}
)

func (a *address) readHubPath(reads bool) (err error) {
	forms, verb := sendForms, "send to"
	if reads {
		forms, verb = readForms, "read from"
	}
	parts := strings.Split(a.entity.Path(), "/")
	for _, form := range forms {
		words := strings.Split(form, "/")
		if !slices.EqualFunc(words, parts, fits) {
			continue
		}
		for i, word := range words {
			switch word {
			case "GROUP":
				a.group = parts[i]
			case "NAME":
				a.publisher = parts[i]
			case "N":
				a.partition, err = cluster.ParsePartition(parts[i])
			}
		}
		return err
	}
	return fmt.Errorf("%w: %s %s", errNoEntity, verb, strings.Join(forms, " or "))
}

func fits(word, part string) bool {
	return part != "" && (word == strings.ToUpper(word) || strings.EqualFold(word, part))
}

// Operations lists all that a client can ask of a hub: the addresses of links, and the requests to $management.
func Operations() []string { return slices.Concat(sendForms, readForms, managementRequests) }
