//go:build linux

package inject

import "context"

func load(context.Context, int, Library) (Result, error) {
	return Result{}, refuse(Unsupported, "gtrace can load into a running process only on amd64")
}
