package main

import "runtime/debug"

// version is set by the linker for a release: -X main.version=1.2.3.
var version string

// buildVersion is the release, or else what Go made of the checkout's tag and commit.
func buildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
