package amqp

import (
	"fmt"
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
	below := strings.Split(a.entity.Below, "/")
	is := func(i int, word string) bool { return strings.EqualFold(below[i], word) && below[i+1] != "" }
	switch path := strings.ToLower(a.entity.Path()); {
	case path == cbsNode || path == managementNode:
		a.node = path
	case strings.EqualFold(a.entity.Below, managementNode):
		a.node = managementNode
	case reads && len(below) == 4 && is(0, "ConsumerGroups") && is(2, "Partitions"):
		a.group = below[1]
		a.partition, err = cluster.ParsePartition(below[3])
	case reads:
		err = fmt.Errorf("%w: read from HUB/ConsumerGroups/GROUP/Partitions/N", errNoEntity)
	case a.entity.Topic != "" && a.entity.Below == "":
	case len(below) == 2 && is(0, "Partitions"):
		a.partition, err = cluster.ParsePartition(below[1])
	case len(below) == 2 && is(0, "Publishers"):
		a.publisher = below[1]
	default:
		err = fmt.Errorf("%w: send to HUB, HUB/Partitions/N or HUB/Publishers/NAME", errNoEntity)
	}
	return a, err
}
