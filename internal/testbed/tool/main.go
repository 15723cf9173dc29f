// Tool runs one of the programs that the Makefile needs, and first installs it if it is missing.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/gtrace/gtrace/internal/testbed"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 {
		log.Fatal("usage: tool PROGRAM [ARGUMENT...]")
	}
	program, err := install(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	command := exec.Command(program, os.Args[2:]...)
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	if err := command.Run(); err != nil {
		log.Fatalf("%s: %v", os.Args[1], err)
	}
}

func install(name string) (program string, err error) {
	switch name {
	case "golangci-lint":
		prefix, err := testbed.Conda(name, name+"=2.12.2")
		return filepath.Join(prefix, "bin", name), errors.Join(err, useOwnLintCache())
	case "ruff":
		prefix, err := testbed.Conda(name, name+"=0.16.9")
		return filepath.Join(prefix, "bin", name), err
	case "clang-format-19":
		return name, testbed.Need(name, name)
	case "clang-19":
		return name, errors.Join(testbed.Need(name, name), testbed.Need("llvm-strip-19", "llvm-19"),
			testbed.Need("/usr/include/bpf/bpf_helpers.h", "libbpf-dev"))
	}
	return "", fmt.Errorf("unknown program %q", name)
}

// useOwnLintCache gives each checkout a cache. golangci-lint finds results there by the files' contents, but they
// name the files of the checkout that made them. Once that is gone, every nolint comment is missed.
func useOwnLintCache() error {
	dir, err := testbed.Cached("lint-results", testbed.Root(), func(string) error { return nil })
	if err != nil {
		return err
	}
	return os.Setenv("GOLANGCI_LINT_CACHE", dir)
}
