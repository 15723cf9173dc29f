// Package vm runs a shell script under another Linux kernel, in an emulated machine that has no
// network. It needs neither root nor KVM.
package vm

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/gtrace/gtrace/internal/testbed"
)

//go:embed init.sh
var initScript []byte

// A Guest is what to run.
type Guest struct {
	Kernel string
	// Files are put in /bin, and the shared libraries that they need at their own paths.
	Files []string
	// CPUs is 2 unless set. One is cheaper on a busy host, where each would spin while it waits for the other.
	CPUs int
	// Script runs as root under busybox's sh -e, in an empty folder.
	Script []byte
}

// Run boots the guest, and copies what its script left in its folder to the folder out. An error
// ends with what the guest's console showed.
func (g Guest) Run(ctx context.Context, out string) error {
	if err := errors.Join(
		testbed.Need("qemu-system-x86_64", "qemu-system-x86"),
		testbed.Need("busybox", "busybox-static"),
		testbed.Need("cpio", "cpio"),
	); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "gtrace-vm-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := g.pack(filepath.Join(dir, "root")); err != nil {
		return fmt.Errorf("make the initramfs: %w", err)
	}
	// The guest skips self-tests and hardening, which are slow to emulate.
	qemu := exec.CommandContext(ctx, "qemu-system-x86_64", "-accel", "tcg", "-nic", "none", "-smp", strconv.Itoa(cmp.Or(g.CPUs, 2)), "-m", "768",
		"-nodefaults", "-display", "none", "-no-reboot", "-serial", "stdio", "-serial", "file:results",
		"-kernel", g.Kernel, "-initrd", "initramfs", "-append", "console=ttyS0 quiet panic=-1 no_timer_check mitigations=off cryptomgr.notests init_on_alloc=0")
	qemu.Dir = dir
	console, err := qemu.CombinedOutput()
	if err == nil {
		err = shell(dir, `test -s results && base64 -di results | tar -xzmC "$0"`, out)
	}
	if err != nil {
		return fmt.Errorf("run the guest: %w\n%s", errors.Join(ctx.Err(), err), console)
	}
	return nil
}

// pack lays out the guest's files under root, and writes the initramfs beside that folder.
func (g Guest) pack(root string) error {
	busybox, err := exec.LookPath("busybox")
	if err != nil {
		return err
	}
	files := map[string][]byte{"init": initScript, "script": g.Script}
	for _, path := range append([]string{busybox}, g.Files...) {
		if files[filepath.Join("bin", filepath.Base(path))], err = os.ReadFile(path); err != nil {
			return err
		}
		for _, library := range sharedLibraries(path) {
			if files[library], err = os.ReadFile(library); err != nil {
				return err
			}
		}
	}
	for name, content := range files {
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o755)); err != nil {
			return err
		}
	}
	return shell(root, "find . | cpio --quiet -o -H newc -R 0:0 >../initramfs")
}

var absolutePath = regexp.MustCompile(`/\S+`)

func sharedLibraries(path string) []string {
	list, _ := exec.Command("ldd", path).Output() // it fails for a static program
	return absolutePath.FindAllString(string(list), -1)
}
