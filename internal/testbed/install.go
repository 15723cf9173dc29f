package testbed

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Conda installs exactly the given conda-forge packages, without their dependencies, and returns
// the prefix that holds them. The name only labels the cache's folder. Later calls with the same
// arguments return at once.
func Conda(name string, specs ...string) (prefix string, err error) {
	wanted := strings.Join(specs, " ")
	prefix, err = Cached(filepath.Join("conda", name), wanted, func(prefix string) error {
		// The installers share one folder of downloads, and do not all lock it.
		store := filepath.Join(filepath.Dir(prefix), ".store")
		return locked(store+".lock", func() error { return condaCreate(prefix, store, specs) })
	})
	if err != nil {
		return "", fmt.Errorf("install %s from conda-forge: %w", wanted, err)
	}
	return prefix, nil
}

func condaCreate(prefix, store string, specs []string) error {
	installer, err := findCondaInstaller()
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "testbed: installing %s\n", strings.Join(specs, " "))
	if err := os.Remove(prefix); err != nil { // the installers refuse a folder that exists
		return err
	}
	packages := filepath.Join(store, "pkgs")
	cmd := exec.Command(installer, "create", "--yes", "--prefix", prefix, "--no-deps",
		"--override-channels", "--channel", "conda-forge")
	cmd.Args = append(cmd.Args, specs...)
	cmd.Env = append(os.Environ(), "MAMBA_ROOT_PREFIX="+store, "CONDA_PKGS_DIRS="+packages,
		"CONDA_OVERRIDE_CUDA=13.2") // or CUDA builds are refused on a machine with no driver
	if err := Run(cmd); err != nil {
		return err
	}
	return removeArchives(packages)
}

func findCondaInstaller() (string, error) {
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("micromamba, mamba and conda are all missing from PATH; install one of them")
}

// removeArchives frees the space of downloads that are already unpacked.
func removeArchives(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if !entry.IsDir() && filepath.Ext(entry.Name()) == ".conda" {
			err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

// Need makes sure that command is on PATH. If it is not, root gets the Debian packages installed,
// and anyone else an error that says what to run.
func Need(command string, debianPackages ...string) error {
	if onPath(command) {
		return nil
	}
	packages := strings.Join(debianPackages, " ")
	if !onPath("apt-get") {
		return fmt.Errorf("%s is missing; install it (on Debian it comes with %s)", command, packages)
	}
	if os.Geteuid() != 0 {
		return fmt.Errorf("%s is missing; run: sudo apt-get install %s", command, packages)
	}
	cache, err := cacheDir()
	if err != nil {
		return err
	}
	err = locked(filepath.Join(cache, "apt.lock"), func() error {
		if onPath(command) {
			return nil
		}
		return aptInstall(debianPackages)
	})
	if err != nil {
		return fmt.Errorf("install %s: %w", packages, err)
	}
	if !onPath(command) {
		return fmt.Errorf("%s is still missing from PATH after installing %s", command, packages)
	}
	return nil
}

func aptInstall(packages []string) error {
	fmt.Fprintf(os.Stderr, "testbed: installing %s\n", strings.Join(packages, " "))
	if err := Run(exec.Command("apt-get", "update", "-qq")); err != nil {
		return err
	}
	allow, err := forbidServices()
	if err != nil {
		return err
	}
	cmd := exec.Command("apt-get", "install", "-qq", "--yes", "--no-install-recommends",
		"-o", "DPkg::Lock::Timeout=300")
	cmd.Args = append(cmd.Args, packages...)
	cmd.Env = append(os.Environ(), "DEBIAN_FRONTEND=noninteractive")
	return errors.Join(Run(cmd), allow())
}

// forbidServices keeps Debian's packages from starting their daemons, unless the machine has a policy
// of its own.
func forbidServices() (allow func() error, err error) {
	const policy = "/usr/sbin/policy-rc.d"
	if exists(policy) {
		return func() error { return nil }, nil
	}
	return func() error { return os.Remove(policy) }, os.WriteFile(policy, []byte("#!/bin/sh\nexit 101\n"), 0o755)
}

// NeedDaemon is Need for a package whose service has its name. If it is installed here, it does not
// start at the next boot either.
func NeedDaemon(command, debianPackage string) error {
	if onPath(command) {
		return nil
	}
	if err := Need(command, debianPackage); err != nil || !onPath("systemctl") {
		return err
	}
	return Run(exec.Command("systemctl", "disable", debianPackage+".service"))
}

// onPath takes an absolute path too, for a file that is no program.
func onPath(command string) bool {
	if filepath.IsAbs(command) {
		_, err := os.Stat(command)
		return err == nil
	}
	_, err := exec.LookPath(command)
	return err == nil
}

// Run runs cmd and shows its output only in an error.
func Run(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", filepath.Base(cmd.Path), err, bytes.TrimSpace(output))
	}
	return nil
}
