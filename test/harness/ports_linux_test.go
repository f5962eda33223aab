package harness

import (
	"net"
	"os/exec"
	"sync"
	"testing"
)

func TestFreePortsStayFreeWhileChildrenStart(t *testing.T) {
	var forking sync.WaitGroup
	t.Cleanup(forking.Wait)
	for range 4 {
		forking.Go(func() {
			for t.Context().Err() == nil {
				_ = exec.Command("true").Run()
			}
		})
	}
	seen := map[string]bool{}
	for range 1500 {
		ports, err := FreePorts(1)
		if err != nil || seen[ports[0]] {
			t.Fatalf("got %v, %v", ports, err)
		}
		seen[ports[0]] = true
		listener, err := net.Listen("tcp", Loopback(ports[0]))
		if err != nil {
			t.Fatal(err)
		}
		listener.Close()
	}
}
