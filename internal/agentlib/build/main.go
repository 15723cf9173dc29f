// Build compiles the agent for each processor into the current folder, and first installs what that needs.
// The same sources give the same bytes on any machine that has the same clang.
package main

import (
	"errors"
	"log"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/gtrace/gtrace/internal/testbed"
)

var processors = []struct{ goarch, triple, flags string }{
	{"amd64", "x86_64", "-fcf-protection=none"},
	{"arm64", "aarch64", "-mbranch-protection=none -mno-outline-atomics"},
}

const compileFlags = "-std=gnu11 -D_GNU_SOURCE -O2 -fPIC -fno-ident -fno-strict-aliasing -fstack-protector-strong " +
	"-fno-omit-frame-pointer -Wall -Wextra -Wno-unused-parameter -Werror"

var linkFlags = []string{
	"-shared", "--ld-path=ld.lld-19", "-Wl,-soname,libgtrace-agent.so,--version-script=exports.map,--build-id=none",
	// The start files would bring a constructor.
	"-nostdlib", "-lpthread", "-ldl", "-lc",
	// The agent's thread and callbacks outlive NCCL's dlclose.
	"-Wl,-z,nodelete",
	// A process may hold two agents, and each must call its own probes.
	"-Wl,-Bsymbolic,-z,defs,-z,now,-z,relro,-z,noexecstack",
	// The kernel raises the semaphore in the first writable mapping of its page of the file. While the
	// library is loading, that could be the one that later becomes read-only.
	"-Wl,-z,separate-loadable-segments",
}

func main() {
	log.SetFlags(0)
	if err := build(); err != nil {
		log.Fatalf("build the agent: %v", err)
	}
}

func build() error {
	if err := errors.Join(testbed.Need("clang-19", "clang-19"), testbed.Need("ld.lld-19", "lld-19"),
		testbed.Need("llvm-strip-19", "llvm-19")); err != nil {
		return err
	}
	// NVIDIA's headers are the same for both processors.
	cuda, err := testbed.Conda("agent-headers", "cuda-cupti-dev=13.2.23", "cuda-cudart-dev_linux-64=13.2.75",
		"cuda-crt-dev_linux-64=13.2.78")
	if err != nil {
		return err
	}
	folder := filepath.Join(testbed.Root(), "agent")
	sources, err := filepath.Glob(filepath.Join(folder, "*.[cS]"))
	if err != nil {
		return err
	}
	for _, processor := range processors {
		sysroot, err := testbed.OldGlibc(processor.triple)
		if err != nil {
			return err
		}
		object, err := filepath.Abs("agent_" + processor.goarch + ".so")
		if err != nil {
			return err
		}
		clang := exec.Command("clang-19", "--target="+processor.triple+"-linux-gnu", "--sysroot="+sysroot,
			"-isystem", filepath.Join(cuda, "targets/x86_64-linux/include"), "-o", object)
		clang.Dir = folder
		clang.Args = append(clang.Args, strings.Fields(compileFlags+" "+processor.flags)...)
		for _, source := range sources {
			clang.Args = append(clang.Args, filepath.Base(source))
		}
		clang.Args = append(clang.Args, linkFlags...)
		if err := testbed.Run(clang); err != nil {
			return err
		}
		// The symbols stay, for a job's backtraces. The other sections only describe the tools.
		if err := testbed.Run(exec.Command("llvm-strip-19", "--strip-debug", "--remove-section=.comment",
			"--remove-section=.gnu.build.attributes*", object)); err != nil {
			return err
		}
	}
	return nil
}
