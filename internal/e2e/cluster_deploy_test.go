//go:build linux

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/cluster"
)

func deployed(name string) string { return filepath.Join(testbed.Root(), "deploy", name) }

func readDeployed(t *testing.T, name string) []byte {
	t.Helper()
	text, err := os.ReadFile(deployed(name))
	must(t, err)
	return text
}

// wantWatchServes runs gtrace with these arguments, in namespaces that hold no other process and only
// loopback. It must answer at the path, serve metrics, and end well at SIGTERM.
func wantWatchServes(t *testing.T, arguments []string, port int, path string) {
	t.Helper()
	testbed.RequireRoot(t)
	must(t, testbed.Need("ip", "iproute2"))
	must(t, testbed.Need("curl", "curl"))
	script := fmt.Sprintf(`ip link set lo up
		"$@" &
		until curl --silent --fail http://127.0.0.1:%d%s; do kill -0 $! || exit; sleep 0.1; done
		curl --silent http://127.0.0.1:%[1]d/metrics
		kill $! && wait $!`, port, path)
	command := exec.Command("unshare", slices.Concat([]string{"--pid", "--net", "--mount-proc", "--kill-child", "sh", "-c", script, "sh", gtrace},
		arguments, []string{"--dumps", t.TempDir(), "-d", "60"})...)
	command.Env = []string{"PATH=" + os.Getenv("PATH")}
	if got := run(t, command); got.status != 0 || !strings.Contains(got.stdout, "\ngtrace_processes 0\n") {
		t.Errorf("gtrace %q: %s", arguments, got)
	}
}

func TestSystemdUnit(t *testing.T) {
	t.Parallel()
	must(t, testbed.Need("systemd-analyze", "systemd"))
	must(t, testbed.Need("/bin/kill", "procps"))
	unit := strings.ReplaceAll(string(readDeployed(t, "gtrace-watch.service")), "/usr/local/bin/gtrace", gtrace)
	// Most faults leave the status 0, and other units of the machine may have some too.
	complains := func(unit string) (bool, result) {
		path := filepath.Join(t.TempDir(), "gtrace-watch.service")
		must(t, os.WriteFile(path, []byte(unit), 0o644))
		got := run(t, exec.Command("systemd-analyze", "verify", path))
		return got.status != 0 || strings.Contains(got.stdout+got.stderr, "gtrace-watch"), got
	}
	if bad, got := complains(unit); bad {
		t.Error(got)
	}
	if bad, _ := complains(strings.Replace(unit, "RestartSec", "RestartSecs", 1)); !bad {
		t.Error("systemd-analyze lets a misspelt key pass")
	}
	start := regexp.MustCompile(`(?m)^ExecStart=\S+ (.*)$`).FindStringSubmatch(unit)
	wantWatchServes(t, strings.Fields(start[1]), 9747, "/healthz")
}

func TestDaemonSet(t *testing.T) {
	t.Parallel()
	server := cluster.StartAPIServer(t)
	namespace, daemonSet, _ := bytes.Cut(readDeployed(t, "daemonset.yaml"), []byte("\n---\n"))
	_, err := server.Create("/api/v1/namespaces", namespace)
	must(t, err)
	const daemonSets = "/apis/apps/v1/namespaces/gtrace/daemonsets"
	if _, err := server.Create(daemonSets, bytes.Replace(daemonSet, []byte("hostPID"), []byte("hostPid"), 1)); err == nil {
		t.Error("the API server lets a misspelt field pass")
	}
	stored, err := server.Create(daemonSets, daemonSet)
	must(t, err)

	var set struct {
		Spec struct {
			Template struct{ Spec json.RawMessage }
		}
	}
	must(t, json.Unmarshal(stored, &set))
	stored, err = server.Create("/api/v1/namespaces/gtrace/pods",
		fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "gtrace"}, "spec": %s}`, set.Spec.Template.Spec))
	must(t, err)
	var pod struct {
		Spec struct {
			Containers []struct {
				Args          []string
				Ports         []struct{ ContainerPort int }
				LivenessProbe struct{ HTTPGet struct{ Path string } }
				VolumeMounts  []struct{ Name, MountPath string }
			}
			Volumes []struct {
				Name     string
				HostPath struct{ Path string }
			}
		}
	}
	must(t, json.Unmarshal(stored, &pod))
	container := pod.Spec.Containers[0]
	// Outside the pod, its folders are where its volumes come from.
	arguments := strings.Join(container.Args, " ")
	for _, mount := range container.VolumeMounts {
		for _, volume := range pod.Spec.Volumes {
			if volume.Name == mount.Name {
				arguments = strings.ReplaceAll(arguments, "="+mount.MountPath, "="+volume.HostPath.Path)
			}
		}
	}
	wantWatchServes(t, strings.Fields(arguments), container.Ports[0].ContainerPort, container.LivenessProbe.HTTPGet.Path)
}

func TestImageRecipe(t *testing.T) {
	t.Parallel()
	testbed.RequireRoot(t)
	must(t, testbed.Need("buildah", "buildah"))
	dir := t.TempDir()
	buildah := func(arguments ...string) string {
		t.Helper()
		command := exec.Command("unshare", slices.Concat([]string{"--net", "--pid", "--mount-proc", "--kill-child", "buildah", "--storage-driver=vfs",
			"--root", filepath.Join(dir, "store"), "--runroot", filepath.Join(dir, "run")}, arguments)...)
		command.Env = append(os.Environ(), "BUILDAH_ISOLATION=chroot", "TMPDIR="+dir)
		got := run(t, command)
		if got.status != 0 {
			t.Fatalf("buildah %q: %s", arguments, got)
		}
		return strings.TrimSpace(got.stdout)
	}
	buildah("build", "--file", deployed("Containerfile"), "--tag", "gtrace", filepath.Dir(gtrace))
	entry := buildah("inspect", "--type=image", "--format={{index .OCIv1.Config.Entrypoint 0}}", "gtrace")
	buildah("run", "--cap-add=CAP_SYS_ADMIN,CAP_SYS_PTRACE,CAP_BPF,CAP_PERFMON", "--volume", dir+":/out", buildah("from", "--pull-never", "gtrace"),
		entry, "watch", "--all", "-d", "2", "--window=1s", "--listen=none", "--dumps=/out/dumps", "--textfile=/out/gtrace.prom")
	if metrics, err := os.ReadFile(filepath.Join(dir, "gtrace.prom")); !bytes.Contains(metrics, []byte("\ngtrace_processes 0\n")) {
		t.Errorf("in the image, watch wrote %q, %v", metrics, err)
	}
}

func TestAlertRules(t *testing.T) {
	t.Parallel()
	must(t, testbed.NeedDaemon("promtool", "prometheus"))
	must(t, testbed.Run(exec.Command("promtool", "check", "rules", deployed("alerts.yml"))))
	must(t, testbed.Run(exec.Command("promtool", "test", "rules", deployed("alerts_test.yml"))))

	rules, cases := readDeployed(t, "alerts.yml"), readDeployed(t, "alerts_test.yml")
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllSubmatch(rules, -1) {
		if !bytes.Contains(cases, fmt.Appendf(nil, "alertname: %s\n", alert[1])) {
			t.Errorf("%s is not tested", alert[1])
		}
	}
	// Each alert has fired on the made-up series, so these must be such as gtrace serves.
	manual, err := os.ReadFile(filepath.Join(testbed.Root(), "docs", "reference", "watch.md"))
	must(t, err)
	families, err := os.ReadFile(filepath.Join(testbed.Root(), "internal", "metrics", "families.go"))
	must(t, err)
	series := regexp.MustCompile(`'(gtrace_\w+)\{(.*)\}'`).FindAllSubmatch(cases, -1)
	if len(series) == 0 {
		t.Fatal("no series of gtrace's is tested")
	}
	for _, one := range series {
		row := regexp.MustCompile("(?m)^\\| [^|]*`" + string(one[1]) + "`[^|]*\\| (?:gauge|counter) \\|([^|]*)").FindSubmatch(manual)
		if row == nil || !bytes.Contains(families, fmt.Appendf(nil, "describe(%q", bytes.TrimPrefix(one[1], []byte("gtrace_")))) {
			t.Errorf("%s is not both documented and served", one[1])
			continue
		}
		for _, label := range regexp.MustCompile(`(\w+)=`).FindAllStringSubmatch(string(one[2]), -1) {
			if !strings.Contains("`instance` `pid` `rank`"+string(row[1]), "`"+label[1]+"`") {
				t.Errorf("%s has no label %s", one[1], label[1])
			}
		}
	}
}
