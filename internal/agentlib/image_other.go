//go:build !amd64 && !arm64

package agentlib

var image []byte
