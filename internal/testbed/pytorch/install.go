package pytorch

import (
	_ "embed"
	"strings"

	"github.com/gtrace/gtrace/internal/testbed"
)

//go:embed packages.txt
var packages string

// Install returns the prefix that holds PyTorch and its Python, and installs them if need be.
func Install() (prefix string, err error) {
	var specs []string
	for line := range strings.Lines(packages) {
		if !strings.HasPrefix(line, "#") {
			specs = append(specs, strings.Fields(line)...)
		}
	}
	return testbed.Conda("pytorch", specs...)
}
