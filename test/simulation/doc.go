// Package simulation runs the real replica, partition and storage code of
// several nodes on one goroutine, over a fake disk, network and clock.
//
// A seed decides everything, so it replays a failure:
//
//	go test ./test/simulation -run Faults -v -seed 17
//	go test ./test/simulation -run Faults -v -seeds 1-100000
package simulation
