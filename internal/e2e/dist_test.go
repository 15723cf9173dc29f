//go:build linux

package e2e

import (
	"debug/elf"
	"debug/macho"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/testbed"
)

// freshClone has the last commit, no tag, and nothing that was left uncommitted.
func freshClone(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	runWell(t, exec.Command("git", "clone", "--quiet", "--no-tags", testbed.Root(), dir))
	return dir
}

// scriptIn is bash in a folder, which stops at the first failure. The arguments are $1 and on.
func scriptIn(dir, script string, arguments ...string) *exec.Cmd {
	command := exec.Command("bash", slices.Concat([]string{"-euo", "pipefail", "-c", script, "bash"}, arguments)...)
	command.Dir = dir
	return command
}

func onlyMatch(t *testing.T, dir, pattern string) string {
	t.Helper()
	found, err := filepath.Glob(filepath.Join(dir, pattern))
	if err != nil || len(found) != 1 {
		t.Fatalf("%s has %q for %s", dir, found, pattern)
	}
	return found[0]
}

// wantTraces runs a gtrace that has been installed, from an empty folder, and compares its trace with the job's log.
func wantTraces(t *testing.T, start func(arguments ...string) *exec.Cmd) {
	t.Helper()
	testbed.RequireRoot(t)
	job := testbed.Start(t, testbed.Options{})
	command := start("-p", fieldText(job.PID), "-o", eventsFile)
	command.Dir = t.TempDir()
	tr := startTraceWith(t, command)
	must(t, job.Run())
	for _, s := range withTruth(t, job, tr, tr.stop()).seen(t, "collective", testbed.KindCollective) {
		s.expect(t, "name", s.event.Name, s.call.Name)
		s.expect(t, "seq", s.event.Seq, s.call.Seq)
		s.expect(t, "bytes", s.event.Bytes, s.call.Bytes)
	}
}

func wantStatic(t *testing.T, path string, machine elf.Machine) {
	t.Helper()
	file, err := elf.Open(path)
	must(t, err)
	defer file.Close()
	dynamic := slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP || p.Type == elf.PT_DYNAMIC })
	if dynamic || file.Machine != machine {
		t.Errorf("%s is for %s (dynamic: %t), want a static one for %s", path, file.Machine, dynamic, machine)
	}
}

// wantLayout checks the files under a folder that will be the prefix.
func wantLayout(t *testing.T, dir, prefix string, machine elf.Machine) {
	t.Helper()
	wantStatic(t, filepath.Join(dir, "bin/gtrace"), machine)
	for _, pattern := range []string{
		"share/man/man1/gtrace.1*", "share/bash-completion/completions/gtrace", "share/zsh/*/_gtrace", "share/fish/vendor_completions.d/gtrace.fish",
	} {
		onlyMatch(t, dir, pattern)
	}
	wantPhrases(t, string(contentOf(t, dir, "lib/systemd/system/gtrace-watch.service")), "ExecStart="+prefix+"/bin/gtrace watch")
}

func TestDistFromAFreshClone(t *testing.T) {
	must(t, testbed.Need("rpmbuild", "rpm"))
	must(t, testbed.Need("cpio", "cpio"))
	clone := freshClone(t)
	dist := filepath.Join(clone, "dist")
	if changed := runWell(t, scriptIn(clone, "umask 077; make dist >&2; git status --short")).stdout; changed != "" {
		t.Errorf("it leaves the clone changed:\n%s", changed)
	}
	if sums := runWell(t, scriptIn(dist, "sha256sum --strict --check SHA256SUMS")).stdout; strings.Count(sums, ": OK\n") != 6 {
		t.Errorf("want six files with checksums:\n%s", sums)
	}
	for _, target := range []struct {
		arch, processor string
		machine         elf.Machine
	}{{"amd64", "x86_64", elf.EM_X86_64}, {"arm64", "aarch64", elf.EM_AARCH64}} {
		t.Run(target.arch, func(t *testing.T) {
			dir := t.TempDir()
			said := runWell(t, scriptIn(dir, `
				mkdir tar rpm
				tar -xf "$1" -C tar --strip-components=1
				dpkg-deb --extract "$2" deb
				dpkg-deb --show --showformat 'deb ${Architecture}\n' "$2"
				rpm --dbpath "$PWD/db" --checksig "$3"
				rpm --dbpath "$PWD/db" -qp --queryformat 'rpm %{ARCH}\n[%{FILEMODES:perms} %{FILEUSERNAME} %{FILENAMES}\n]' "$3"
				rpm2cpio "$3" | cpio --quiet -idD rpm`,
				onlyMatch(t, dist, "*_"+target.arch+".tar.gz"), onlyMatch(t, dist, "*_"+target.arch+".deb"), onlyMatch(t, dist, "*."+target.processor+".rpm")))
			wantPhrases(t, said.stdout, "deb "+target.arch, "digests OK", "rpm "+target.processor, "-rwxr-xr-x root /usr/bin/gtrace")
			wantLayout(t, dir+"/tar", "/usr/local", target.machine)
			wantLayout(t, dir+"/deb/usr", "/usr", target.machine)
			wantLayout(t, dir+"/rpm/usr", "/usr", target.machine)
		})
	}
	t.Run("dpkg", func(t *testing.T) { checkInstalledDeb(t, onlyMatch(t, dist, "*_"+runtime.GOARCH+".deb")) })
	t.Run("rpm", func(t *testing.T) {
		testbed.RequireRoot(t)
		left := runWell(t, scriptIn(t.TempDir(), `
			rpm --root "$PWD" --install "$1"/*."$(uname -m)".rpm
			usr/bin/gtrace --version >&2
			rpm --root "$PWD" --erase gtrace
			find . -name '*gtrace*'`, dist))
		if left.stdout != "" {
			t.Error(left)
		}
	})
}

func checkInstalledDeb(t *testing.T, deb string) {
	testbed.RequireRoot(t)
	must(t, testbed.Need("man", "man-db"))
	must(t, testbed.Need("/usr/share/bash-completion/bash_completion", "bash-completion"))
	must(t, testbed.Need("zsh", "zsh"))
	must(t, testbed.Need("fish", "fish"))
	// dpkg writes to overlays that only this shell sees. Its triggers would index every manual page of the machine, and
	// a container's dpkg is often told to leave those pages out.
	machine, err := testbed.StartProcess([]string{"unshare", "--mount", "bash", "-ec", `
		mount -t tmpfs tmpfs "$1"
		for dir in /usr /etc /var/lib/dpkg; do
			mkdir -p "$1$dir/upper" "$1$dir/work"
			mount -t overlay overlay -o "lowerdir=$dir,upperdir=$1$dir/upper,workdir=$1$dir/work" "$dir"
		done
		rm -f /usr/local/bin/gtrace
		dpkg --no-triggers --log /dev/null --path-include '/usr/share/man/*' --install "$0"
		echo installed
		read`, deb, t.TempDir()}, os.Environ())
	must(t, err)
	defer func() { _ = machine.Kill() }() // it may have ended
	must(t, machine.Await("the install", 2*time.Minute, func(lines []string) bool { return slices.Contains(lines, "installed") }))
	there := func(script string, arguments ...string) *exec.Cmd {
		command := exec.Command("nsenter", slices.Concat([]string{"--mount", "--wd=.", "--target", fieldText(machine.PID()), "bash", "-c", script, "bash"}, arguments)...)
		command.Env = []string{"PATH=/usr/sbin:/usr/bin", "HOME=" + t.TempDir(), "TERM=dumb"}
		return command
	}
	wantTraces(t, func(arguments ...string) *exec.Cmd { return there(`exec gtrace "$@"`, arguments...) })

	for script, want := range map[string]string{
		`dpkg --verify gtrace && echo whole`: "whole",
		`man gtrace`:                         "--max-overhead PERCENT",
		`zsh -c 'autoload compinit; compinit -D; echo $_comps[gtrace]'`: "_gtrace",
		`fish -c 'complete -C "gtrace export --ra"'`:                    "--ranks",
		`. /usr/share/bash-completion/bash_completion; _completion_loader gtrace; set -- $(complete -p gtrace | grep -o -- '-F [^ ]*')
		 COMP_WORDS=(gtrace watch --dump-l) COMP_CWORD=2 COMP_LINE='gtrace watch --dump-l' COMP_POINT=21; $2; echo "${COMPREPLY[@]}"`: "--dump-limit",
	} {
		wantPhrases(t, runWell(t, there(script)).stdout, want)
	}
	if enabled := runWell(t, there(`find /etc -name 'gtrace*'`)).stdout; enabled != "" {
		t.Errorf("it has set up %s", enabled)
	}
	runWell(t, there(`dpkg --no-triggers --log /dev/null --purge gtrace && ! test -e /usr/bin/gtrace`))
}

func TestPackageVersionsAreValidAndInOrder(t *testing.T) {
	t.Parallel()
	must(t, testbed.Need("rpm", "rpm"))
	before := "0"
	for i, described := range []string{
		"", "f00ba12", "1234567-dirty", "some/tag_1-3-gabc1234", "v0.1.0-beta-1", "v0.1.0-rc2", "v0.1.0-rc2-1-gfff1234",
		"v0.1.0", "v0.1.0-dirty", "v0.1.0-9-gfff1234", "v0.1.0-10-gabc1234-dirty", "0.1.1",
	} {
		version := runWell(t, scriptIn(testbed.Root(), `packaging/version.sh "$1" "$2"`, described, fieldText(1_800_000_000+i))).stdout
		version = strings.TrimSpace(version)
		r := run(t, scriptIn("", `dpkg --validate-version "$2"; dpkg --compare-versions "$1" lt "$2"; rpm --eval "%[v\"$1\" < v\"$2\"]"`, before, version))
		if r.status != 0 || r.stdout != "1\n" || strings.Contains(version, "-") {
			t.Errorf("%q gives %s, which should follow %s: %v", described, version, before, r)
		}
		before = version
	}
}

func TestMakeInstallNeedsNoGo(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	runWell(t, scriptIn(testbed.Root(), `PATH=/usr/bin:/bin make install BINARY="$1" DESTDIR="$2" PREFIX=/opt/g`, gtrace, dir))
	wantPhrases(t, runWell(t, exec.Command(dir+"/opt/g/bin/gtrace", "--version")).stdout, "gtrace")
	wantPhrases(t, string(contentOf(t, dir, "opt/g/lib/systemd/system/gtrace-watch.service")), "ExecStart=/opt/g/bin/gtrace watch")
}

func TestManPageHasEveryCommandAndFlagAndNoWarning(t *testing.T) {
	t.Parallel()
	must(t, testbed.Need("groff", "groff-base"))
	page := runWell(t, scriptIn("", `"$1" man | groff -man -ww -Tutf8 -P-cbou -rLL=200n`, gtrace))
	if page.stderr != "" {
		t.Error(page.stderr)
	}
	for _, line := range commandsAndFlags(t) {
		command, flag, _ := strings.Cut(" "+line, " -")
		section, _, _ := strings.Cut(page.stdout, "\nCOMMANDS")
		if command != "" {
			var found bool
			if _, section, found = strings.Cut(page.stdout, "\n   gtrace"+command); !found {
				t.Errorf("it has no section on%s", command)
			}
			section, _, _ = strings.Cut(section, "\n   gtrace")
		}
		if flag != "" && !strings.Contains(section, " -"+flag) {
			t.Errorf("it lacks %s", line)
		}
	}
}

// goAlone is the go command with no compiler of C on its PATH. With -trimpath it shares the cache of make build.
func goAlone(t *testing.T, dir string, arguments ...string) *exec.Cmd {
	t.Helper()
	path := t.TempDir()
	git, err := exec.LookPath("git")
	must(t, err)
	must(t, os.Symlink(git, filepath.Join(path, "git")))
	root := strings.TrimSpace(runWell(t, exec.Command("go", "env", "GOROOT")).stdout)
	command := exec.Command(filepath.Join(root, "bin/go"), arguments...)
	command.Dir, command.Env = dir, append(os.Environ(), "PATH="+path, "GOFLAGS=-trimpath -modcacherw", "CC=", "CGO_ENABLED=")
	return command
}

func TestGoInstallFromAFreshCloneNeedsNoClang(t *testing.T) {
	t.Parallel()
	clone, bin := freshClone(t), t.TempDir()
	install := goAlone(t, clone, "install", "./cmd/gtrace")
	install.Env = append(install.Env, "GOBIN="+bin)
	runWell(t, install)
	must(t, os.RemoveAll(clone))
	wantTraces(t, func(arguments ...string) *exec.Cmd { return exec.Command(filepath.Join(bin, "gtrace"), arguments...) })
}

// Go makes the module's zip from a clone, and its dependencies come from this machine's cache. With -n it
// refuses a replace directive, a bad file name and a missing package or embedded file, and compiles nothing.
func TestModuleIsWholeForGoInstallAtAVersion(t *testing.T) {
	t.Parallel()
	const module = "github.com/gtrace/gtrace"
	clone := freshClone(t)
	cache := strings.TrimSpace(runWell(t, scriptIn(clone, "git tag v0.1.0; go mod download; go env GOMODCACHE")).stdout)
	install := goAlone(t, t.TempDir(), "install", "-n", module+"/cmd/gtrace@v0.1.0")
	install.Env = append(install.Env, "GOMODCACHE="+t.TempDir(), "GOPROXY=file://"+cache+"/cache/download", "GONOPROXY="+module, "GOSUMDB=off",
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+clone+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module)
	wantPhrases(t, runWell(t, install).stderr, module+"@v0.1.0/internal/agentlib/agent_"+runtime.GOARCH+".so", "_bpfel.o")
}

func TestOfflineCommandsLinkForMacOS(t *testing.T) {
	t.Parallel()
	binary := filepath.Join(t.TempDir(), "gtrace")
	runWell(t, scriptIn(testbed.Root(), `GOOS=darwin GOARCH=arm64 make build BINARY="$1"`, binary))
	file, err := macho.Open(binary)
	must(t, err)
	defer file.Close()
	for _, command := range []string{"exportCommand", "reportCommand", "openCommand"} {
		if file.Cpu != macho.CpuArm64 || !slices.ContainsFunc(file.Symtab.Syms, func(s macho.Symbol) bool { return strings.Contains(s.Name, command) }) {
			t.Errorf("it is for %s, or lacks %s", file.Cpu, command)
		}
	}
}
