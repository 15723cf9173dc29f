//go:build linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed"
)

const agentFile = "libgtrace-agent.so"

// agentScript is a shell in an open folder, in which $0 is gtrace and no variable of the agent is set.
func agentScript(t *testing.T, script string) *exec.Cmd {
	t.Helper()
	command := exec.Command("sh", "-ec", script, gtrace)
	command.Dir, command.Env = openFolder(t), []string{"PATH=" + os.Getenv("PATH")}
	return command
}

// withOwnMounts keeps what a script mounts from the rest of the machine.
func withOwnMounts(t *testing.T, command *exec.Cmd) *exec.Cmd {
	t.Helper()
	testbed.RequireRoot(t)
	unshare := exec.Command("unshare", append([]string{"--mount"}, command.Args...)...)
	unshare.Dir, unshare.Env = command.Dir, command.Env
	return unshare
}

func TestInstalledVariablesMakeAProgramLoadTheAgent(t *testing.T) {
	command := withoutRoot(agentScript(t, `umask 077; "$0" agent install a/b >env; export $(cat env); cat /proc/self/maps`))
	r := runWell(t, command)
	path := filepath.Join(command.Dir, "a/b", agentFile)
	wantPhrases(t, r.stdout, path)
	wantPhrases(t, r.stderr, "gtrace -p PID")
	want := fmt.Sprintf("LD_PRELOAD=%s\nNCCL_PROFILER_PLUGIN=%s\nCUDA_INJECTION64_PATH=%s\n", path, agentFile, path)
	if got := string(contentOf(t, command.Dir, "env")); got != want {
		t.Errorf("it printed:\n%swant:\n%s", got, want)
	}
	state := folderState(t, filepath.Join(command.Dir, "a"))
	if len(state) != 2 || state["b"] != "drwxr-xr-x" || !strings.HasPrefix(state["b/"+agentFile], "-rw-r--r--") {
		t.Errorf("want a folder and a file that all can read, got %.12q", state)
	}
}

func TestInstallLeavesRunningJobsTheirFile(t *testing.T) {
	r := runWell(t, agentScript(t, `
		mkdir a; echo earlier >a/`+agentFile+`; exec 3<a/`+agentFile+`
		"$0" agent install a >/dev/null; cat <&3; ln a/`+agentFile+` first
		"$0" agent install a >/dev/null; test first -ef a/`+agentFile+`; head -c 4 first
		mkdir b; echo other >victim; ln -s ../victim b/`+agentFile+`
		"$0" agent install b >/dev/null; cmp first b/`+agentFile+`; cat victim`))
	if want := "earlier\n\x7fELFother\n"; r.stdout != want {
		t.Errorf("want %q, got %v", want, r)
	}
}

func TestInstallKeepsOtherPreloadsAndReplacesItsOwn(t *testing.T) {
	command := agentScript(t, `export LD_PRELOAD="libm.so.6 libdl.so.2"
		for dir in a a b; do export $("$0" agent install $dir); echo "$LD_PRELOAD $CUDA_INJECTION64_PATH"; done`)
	want := ""
	for _, dir := range []string{"a", "a", "b"} {
		want += fmt.Sprintf("libm.so.6:libdl.so.2:%[1]s %[1]s\n", filepath.Join(command.Dir, dir, agentFile))
	}
	if r := runWell(t, command); r.stdout != want || strings.Contains(r.stderr, "warning") {
		t.Errorf("want no warning and:\n%sgot %v", want, r)
	}
}

func TestInstallLeavesAnotherToolsVariablesAlone(t *testing.T) {
	for _, name := range []string{"NCCL_PROFILER_PLUGIN", "CUDA_INJECTION64_PATH"} {
		r := runWell(t, agentScript(t, name+`=libother.so "$0" agent install a`))
		if strings.Contains(r.stdout, name) || strings.Count(r.stdout, "\n") != 2 {
			t.Errorf("want the two other variables, got %v", r)
		}
		wantPhrases(t, r.stderr, "warning: "+name+" stays libother.so", "unset it")
	}
}

func TestInstallRefusesWhatCannotWork(t *testing.T) {
	dir := openFolder(t)
	putFile(t, dir, "file", nil)
	must(t, os.Mkdir(filepath.Join(dir, "closed"), 0o555))
	for _, folder := range []string{"a b", "a:b", "$LIB", "a\nb"} {
		wantRefusal(t, gtraceIn(dir, "agent", "install", folder), 1, "LD_PRELOAD", "choose a folder")
	}
	wantRefusal(t, gtraceIn(dir, "agent", "install", "file"), 1, "not a directory", "choose a folder")
	wantRefusal(t, withoutRoot(gtraceIn(dir, "agent", "install", "closed/a")), 1, "permission denied", "choose a folder")
	for _, arguments := range [][]string{{}, {"remove"}, {"install"}, {"install", ""}, {"install", "a", "b"}} {
		wantRefusal(t, gtraceIn(dir, append([]string{"agent"}, arguments...)...), 2, "--help")
	}
}

func TestInstallRefusesANoexecMount(t *testing.T) {
	command := agentScript(t, `mount -t tmpfs -o noexec none m; exec "$0" agent install m/a`)
	must(t, os.Mkdir(filepath.Join(command.Dir, "m"), 0o755))
	wantRefusal(t, withOwnMounts(t, command), 1, "noexec", "another file system")
}

// ownSystemFolders gives a script an empty /var/lib and /usr/local/lib, and nowhere else to fall back to.
const ownSystemFolders = `for d in /var/lib /usr/local/lib; do mount -t tmpfs -o mode=755 none $d; done
	for d in /opt /run; do [ ! -d $d ] || { mount --bind $d $d; mount -o remount,bind,ro $d; }; done
	`

func TestInjectGivesTheCommandALastingAgentThatOnlyRootCanChange(t *testing.T) {
	for _, c := range []struct{ name, prepare, place string }{
		{"usual", "", "/var/lib"},
		{"noexec", "mount -o remount,noexec /var/lib", "/usr/local/lib"},
		{"folder of a user", "install -d -o nobody /var/lib/gtrace", "/usr/local/lib"},
		{"open folder", "chmod 1777 /var/lib", "/usr/local/lib"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := runWell(t, withOwnMounts(t, agentScript(t, ownSystemFolders+c.prepare+`
				umask 077; export SUDO_UID=65534 SUDO_GID=65534 LD_PRELOAD=libm.so.6
				"$0" --inject -o t.gtrace -- sh -c 'cat /proc/self/maps >maps; env >env' >/dev/null
				cat env maps
				file=$(sed -n s/^CUDA_INJECTION64_PATH=//p env); stat -c 'kept by %U with %a' "$file"`)))
			prefix := c.place + "/gtrace/agent-"
			wantPhrases(t, r.stdout, "LD_PRELOAD=libm.so.6:"+prefix, "NCCL_PROFILER_PLUGIN="+agentFile, " "+prefix, "kept by root with 644")
		})
	}
}

func TestInjectStartsNothingWithoutASafePlace(t *testing.T) {
	command := agentScript(t, ownSystemFolders+`chmod 777 /var/lib /usr/local/lib
		for d in /opt /run; do [ ! -d $d/gtrace ] || mount -t tmpfs -o ro none $d/gtrace; done
		exec "$0" --inject -- touch started`)
	wantRefusal(t, withOwnMounts(t, command), 1, "cannot keep the agent", "gtrace agent install DIR")
}

func TestCommandGetsNoAgentUnasked(t *testing.T) {
	testbed.RequireRoot(t)
	r := runWell(t, agentScript(t, `"$0" -o t.gtrace -- env`))
	if strings.Contains(r.stdout, agentFile) {
		t.Error(r)
	}
}
