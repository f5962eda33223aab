// Package stored opens data folders that earlier versions have written.
//
// Each archive in testdata holds a folder as a killed node left it, and what that version's commands printed about it.
// Every later version must print the same. To add one:
//
//	go test ./test/stored -write NAME
package stored
