// Package simulation runs the real replica, partition and storage code of
// several nodes on one goroutine, over a fake disk, network and clock.
//
// A seed decides everything, so it replays a failure:
//
//	go test ./test/simulation -run Faults -seed 17 -v
//	go test ./test/simulation -run Faults -seeds 5000
package simulation
