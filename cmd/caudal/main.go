// Command caudal is an event streaming server and its command-line client.
package main

import (
	"os"

	"caudal/internal/cli"
)

func main() { os.Exit(cli.Main()) }
