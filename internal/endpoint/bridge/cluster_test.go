package bridge_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"caudal/internal/node/nodetest"
)

// dying is a client's connection to a node that loses power before the answer leaves.
type dying struct {
	httptest.ResponseRecorder
	kill func()
}

func (d *dying) Write([]byte) (int, error) {
	d.kill()
	return 0, errors.New("the node is gone")
}

func TestAConsumerOutlivesItsNodeAndSkipsNothing(t *testing.T) {
	cluster := nodetest.Start(t, 3)
	at := func(i int) client { return client{t, cluster.Nodes[i], "json"} }
	at(0).topic("orders", 1)
	consumer := at(0).consumer("billing", "a", "")
	at(1).want(204, "POST "+consumer+"/subscription", `{"topics":["orders"]}`)
	for i := range 3 {
		at(i).want(200, "POST /topics/orders", numbers(i, 1))
		at((i+1)%3).wantValues(consumer, "timeout=10000", fmt.Sprint(i))
	}

	at(1).want(200, "POST /topics/orders", numbers(3, 1))
	at(0).serve(&dying{kill: cluster.Nodes[0].Kill}, at(0).request("GET", consumer+"/records?timeout=10000", ""))
	cluster.Await(func() error {
		if status, answer := at(1).do(at(1).request("GET", consumer+"/subscription", "")); status != http.StatusOK {
			return errors.New(answer)
		}
		return nil
	})
	at(1).wantValues(consumer, "timeout=10000", "3")
	at(2).wantValues(consumer, "timeout=0")
	at(2).want(204, "DELETE "+consumer, "")
	at(2).wantCommitted("billing", "orders", 4)
}
