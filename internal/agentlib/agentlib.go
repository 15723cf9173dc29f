// Package agentlib carries the library that is built from agent/, and puts it where a job can load it.
package agentlib

//go:generate go run ./build

// Name is the library's file name and its soname.
const Name = "libgtrace-agent.so"

// Image returns the library for this processor, or nil if there is none. The caller must not change it.
func Image() []byte { return image }
