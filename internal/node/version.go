package node

import "runtime/debug"

// Version is the version that Go stamped on the program, from its tag or commit.
func Version() string {
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}
