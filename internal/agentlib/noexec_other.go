//go:build !linux

package agentlib

// forbidsCode does not apply: the library is written here only to be taken to Linux.
func forbidsCode(string) bool { return false }
