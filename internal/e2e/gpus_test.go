//go:build linux

package e2e

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/traceproc"
)

const amdGPU, otherAMDGPU = "0000:03:00.0", "0000:43:00.0"

// amdTree has a GPU that KFD calls 4321, and an Instinct that sleeps and has two virtual functions.
func amdTree(t *testing.T) madeUpTree {
	tree := newTree(t)
	tree.put(tree.addGPU(amdGPU, "0x1002", "0x740f", "amdgpu"), "product_name", "AMD Instinct MI210\x1b[2J", "gpu_busy_percent", "87",
		"mem_busy_percent", "12", "mem_info_vram_used", "34359738368", "mem_info_vram_total", "68702699520", "power/runtime_status", "active",
		"hwmon/hwmon3/freq1_input", "1700000000", "hwmon/hwmon3/power1_average", "251500000", "hwmon/hwmon3/power1_input", "1000000",
		"hwmon/hwmon3/temp2_input", "61000")
	tree.put(tree.addGPU(otherAMDGPU, "0x1002", "0xfffe", "amdgpu"), "class", "0x120000", "power/runtime_status", "suspended", "gpu_busy_percent", "5",
		"virtfn0", "-> ../0000:43:02.0", "virtfn1", "-> ../0000:43:02.1")
	tree.put(tree.addGPU("0000:43:02.0", "0x1002", "0x74b5", "vfio-pci"), "physfn", "-> ../"+otherAMDGPU)
	tree.put("devices/virtual/kfd/kfd", "topology/nodes/0/gpu_id", "0", "topology/nodes/1/gpu_id", "4321",
		"topology/nodes/1/properties", "location_id 768\ndomain 0", "topology/nodes/2/gpu_id", "99", "topology/nodes/2/properties", "location_id 17152",
		"proc/1/pasid", "32768")
	return tree
}

var amdGlobal = map[string]float64{
	"gpu_busy": 87, "memory_busy": 12, "memory_used": 32 << 30, "memory_total": 68702699520, "frequency": 1700, "power": 251.5, "temperature": 61,
}

func (tree madeUpTree) putKFDProcess(pid int, evictedMilliseconds, faults string) {
	tree.put(fmt.Sprint("devices/virtual/kfd/kfd/proc/", pid), "sdma_4321", "5000", "stats_4321/cu_occupancy", "52", "stats_4321/evicted_ms",
		evictedMilliseconds, "counters_4321/faults", faults, "vram_99", "0", "stats_99/cu_occupancy", "0", "vram_4321", "1073741824")
}

func wantValues(t *testing.T, got, want map[string]float64) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("counters (-want +got):\n%s", diff)
	}
}

func TestGPUsSaysPlainlyThatThereIsNone(t *testing.T) {
	tree := newTree(t)
	tree.addGPU("0000:02:00.0", "0x1a03", "0x2000", "ast")
	tree.put(tree.addGPU("0000:00:0b.0", "0x8086", "0x7d1d", "intel_vpu"), "class", "0x120000")
	if r := runWell(t, withoutRoot(gtraceIn("/", "gpus", "--sysfs", tree.root))); r.stdout != "This machine has no GPU of NVIDIA, AMD or Intel.\n" || r.stderr != "" {
		t.Error(r)
	}
	wantPhrases(t, runWell(t, gtraceIn("/", "gpus", "--json", "--sysfs", tree.root)).stdout, `"gpus": []`)
	wantRefusal(t, gtraceIn(t.TempDir(), "gpus", "--sysfs", tree.root, "-o", "out.csv"), 1, "no GPU")
	wantRefusal(t, gtraceIn(t.TempDir(), "gpus", "--sysfs", t.TempDir()), 1, "cannot be listed")
}

func TestGPUsListsAndRefusesAnUnknownID(t *testing.T) {
	tree := amdTree(t)
	r := runWell(t, withoutRoot(gtraceIn("/", "gpus", "--sysfs", tree.root)))
	wantPhrases(t, r.stdout, amdGPU+" amdgpu AMD Instinct MI210", "AMD device fffe", "0000:43:02.1 "+otherAMDGPU+" sr-iov")
	if strings.Contains(r.stdout, "\x1b") || strings.Contains(r.stdout, "vfio") {
		t.Error(r)
	}
	var list struct {
		GPUs []struct {
			Address string
			VGPUs   []struct{ ID string }
		}
	}
	must(t, json.Unmarshal([]byte(runWell(t, gtraceIn("/", "gpus", "--json", "--sysfs", tree.root)).stdout), &list))
	if got := fmt.Sprint(list.GPUs); got != "[{0000:03:00.0 []} {0000:43:00.0 [{0000:43:02.0} {0000:43:02.1}]}]" {
		t.Error(got)
	}
	for _, c := range []struct {
		arguments string
		status    int
		phrase    string
	}{
		{"--vgpu 7 -o out.csv", 2, "0000:43:02.0, 0000:43:02.1, global or all"},
		{"--vgpu 0000:43:02.0 -d 20ms --interval 20ms", 1, "no counter"},
		{"--interval 1ms", 2, "10ms or more"},
		{"-d 100ms", 2, "shorter than the interval"},
		{"-o out.gtrace", 2, "csv, jsonl or perfetto"},
		{"--json --vgpu all", 2, "-o jsonl=-"},
		{"2", 2, "--vgpu ID"},
	} {
		wantRefusal(t, gtraceIn(t.TempDir(), append([]string{"gpus", "--sysfs", tree.root}, strings.Fields(c.arguments)...)...), c.status, c.phrase)
	}
}

func TestGPUsStreamsInEachFormatWithoutRoot(t *testing.T) {
	tree, dir := amdTree(t), openFolder(t)
	tree.putKFDProcess(77, "0", "0")
	stream := func(more ...string) result {
		return runWell(t, withoutRoot(gtraceIn(dir, append([]string{"gpus", "--sysfs", tree.root, "--interval", "100ms", "-d", "0.5"}, more...)...)))
	}
	rows, err := csv.NewReader(strings.NewReader(stream("--vgpu", " Global", "-o", "csv=-", "-o", "c.jsonl").stdout)).ReadAll()
	must(t, err)
	fromCSV, cell := map[string]float64{}, func(row []string, name string) string { return row[slices.Index(rows[0], name)] }
	for _, row := range rows[1:] {
		if cell(row, "gpu") == amdGPU && len(row) == 12 {
			fromCSV[cell(row, "name")], err = strconv.ParseFloat(cell(row, "value"), 64)
			must(t, err)
		}
	}
	wantValues(t, fromCSV, amdGlobal)
	all := parseReadings(t, contentOf(t, dir, "c.jsonl"))
	wantValues(t, all.latest(amdGPU, "global", 0), amdGlobal)
	wantValues(t, all.latest(otherAMDGPU, "global", 0), map[string]float64{"gpu_busy": 0})
	if n := len(all.of("gpu_busy", "global")); n < 2 {
		t.Errorf("%d readings", n)
	}
	wantPhrases(t, stream().stdout, amdGPU+" global gpu_busy 87%, memory_busy 12%, memory_used 32.0 GiB", "pid 77 cu_occupancy 52, kfd_memory_used 1.00 GiB")
}

// startGPUs streams JSON Lines, and returns a function that gives the whole lines so far.
func startGPUs(t *testing.T, command *exec.Cmd) (soFar func() readings) {
	out, err := os.Create(filepath.Join(t.TempDir(), "out"))
	must(t, err)
	defer out.Close()
	command.Args, command.Stdout = append(command.Args, "--vgpu", "all", "--interval", "50ms", "-o", "jsonl=-"), out
	must(t, command.Start())
	t.Cleanup(func() {
		must(t, command.Process.Signal(syscall.SIGINT))
		must(t, command.Wait())
	})
	return func() readings {
		lines := string(contentOf(t, out.Name()))
		return parseReadings(t, []byte(lines[:strings.LastIndex(lines, "\n")+1]))
	}
}

// total sums amounts, or with a unit of percent, the nanoseconds that shares stand for.
func (all readings) total(pid int) (sum float64) {
	for _, r := range all {
		if r.PID == pid && r.Unit == "percent" {
			sum += r.Value / 100 * float64(r.Over)
		} else if r.PID == pid {
			sum += r.Value
		}
	}
	return sum
}

func TestGPUsReadsEachProcessFromFdinfo(t *testing.T) {
	testbed.RequireRoot(t)
	const i915, xe = "0000:00:02.0", "0000:04:00.0"
	tree, proc := amdTree(t), newTree(t)
	tree.addGPU(i915, "0x8086", "0x9a49", "i915")
	tree.addGPU(xe, "0x8086", "0xe20b", "xe")
	client := func(pid, fd, id int, gpu, lines string) {
		proc.put(strconv.Itoa(pid), fmt.Sprint("fdinfo/", fd), fmt.Sprintf("pos:\t0\nflags:\t0100002\ndrm-client-id:\t%d\ndrm-pdev:\t%s\n%s", id, gpu, lines),
			fmt.Sprint("fd/", fd), "-> /dev/dri/renderD128")
	}
	intel := func(render, video int) {
		lines := fmt.Sprintf("drm-total-system0:\t8 MiB\ndrm-resident-system0:\t4 MiB\ndrm-resident-stolen-system0:\t0\ndrm-engine-render:\t%d ns\n"+
			"drm-engine-video:\t%d ns\ndrm-engine-capacity-video:\t2", render, video)
		client(10, 3, 1, i915, lines)
	}
	newer := func(cycles, total int) {
		client(20, 5, 1, xe, fmt.Sprintf("drm-total-vram0:\t23992 KiB\ndrm-resident-vram0:\t16 MiB\ndrm-resident-gtt:\t192 KiB\ndrm-cycles-ccs:\t%d\n"+
			"drm-total-cycles-ccs:\t%d\ndrm-engine-capacity-ccs:\t4", cycles, total))
	}
	const amd = "drm-memory-vram:\t2048 KiB\ndrm-memory-gtt: \t1024 KiB\ndrm-memory-cpu: \t0 KiB\namd-requested-vram:\t9 KiB\n"
	intel(9e9, 0)
	newer(1000, 7_000_000)
	// Two descriptors and a child share client 7.
	client(30, 3, 7, amdGPU, amd)
	client(30, 4, 7, amdGPU, amd)
	client(31, 3, 7, amdGPU, amd)
	client(30, 9, 8, amdGPU, amd)
	soFar := startGPUs(t, exec.Command("unshare", "--mount", "sh", "-c", `mount --bind "$0" /proc && exec "$@"`, proc.root, gtrace, "gpus", "--sysfs", tree.root))
	await := func(name string, pid int, want float64) {
		t.Helper()
		readings := len(soFar().of("render_busy", ""))
		pollUntil(t, fmt.Sprint(name, " of ", pid, " sums to ", want), func() bool {
			all := soFar()
			got := all.of(name, "").total(pid)
			return len(all.of("render_busy", "")) > readings+1 && want-1 < got && got < want+1
		})
	}
	await("render_busy", 10, 0)
	intel(9e9+20e6, 30e6)
	newer(1000+3000, 7_000_000+1000)
	client(30, 9, 8, amdGPU, amd+"drm-engine-compute:\t4000000 ns")
	await("render_busy", 10, 20e6)
	intel(9e9+5e6, 30e6)
	await("render_busy", 10, 20e6)
	intel(9e9+25e6, 30e6)
	await("render_busy", 10, 25e6)
	await("video_busy", 10, 15e6)
	await("compute_busy", 30, 4e6)

	all := soFar()
	wantValues(t, all.latest(i915, "", 10), map[string]float64{"system_memory_used": 4 << 20, "render_busy": 0, "video_busy": 0})
	wantValues(t, all.latest(xe, "", 20), map[string]float64{"memory_used": 16 << 20, "system_memory_used": 192 << 10, "ccs_busy": 75})
	wantValues(t, all.latest(amdGPU, "", 30), map[string]float64{"memory_used": 4 << 20, "system_memory_used": 2 << 20, "compute_busy": 0})
	wantValues(t, all.latest(amdGPU, "", 31), map[string]float64{})
}

func TestTraceHoldsCountersOfGPUsAndOfItsOwnProcesses(t *testing.T) {
	tree, job := amdTree(t), startPuppet(t)
	tree.putKFDProcess(job.pid, "40", "1000")
	tree.putKFDProcess(1, "0", "0")
	tr := attach(t, job.pid, "--sysfs", tree.root, "--counters", "50ms", "-o", "trace.pftrace")
	job.do("launch 3")
	soFar := func() readings {
		return parseReadings(t, []byte(run(t, gtraceIn("", "export", "-o", "jsonl=-", tr.path(captureFile))).stdout))
	}
	pollUntil(t, "an interval has passed", func() bool { return len(soFar().of("page_faults", "")) > 0 })
	tree.putKFDProcess(job.pid, "65", "1012")
	pollUntil(t, "the faults are in", func() bool { return soFar().of("page_faults", "").total(job.pid) == 12 })
	must(t, tr.Stop())

	all := parseReadings(t, contentOf(t, tr.path(eventsFile)))
	wantValues(t, all.latest(amdGPU, "global", 0), amdGlobal)
	own := all.latest(amdGPU, "", job.pid)
	if own["kfd_memory_used"] != 1<<30 || own["cu_occupancy"] != 52 || all.of("evicted_time", "").total(job.pid) != 25e6 ||
		len(all.of("pages_in", ""))+len(all.latest(otherAMDGPU, "", job.pid)) > 0 || len(all.of("cu_occupancy", "")) == 0 ||
		slices.ContainsFunc(all.of("cu_occupancy", ""), func(r reading) bool { return r.PID != job.pid }) {
		t.Errorf("the job's counters are %v", own)
	}
	wantPhrases(t, tr.Stdout(), "GPU counters, overall", amdGPU+" global 87% 32.0 GiB 1700 MHz")
	wantPhrases(t, runWell(t, gtraceIn("", "report", "--json", tr.path(captureFile))).stdout, `"name": "power"`, `"mean": 251.5`)

	drawn := map[string]float64{}
	for _, c := range traceproc.Open(t, tr.path("trace.pftrace")).Counters() {
		if c.Process == "" {
			drawn[c.Track] = max(drawn[c.Track], c.Value)
		} else if c.Track == "cu_occupancy · "+amdGPU {
			own["drawn"] = c.Value
		}
	}
	if wantValues(t, drawn, amdGlobal); own["drawn"] != 52 {
		t.Error("the job has no track of its occupancy")
	}
	if without := attach(t, job.pid, "--sysfs", tree.root, "--counters", "none").stop(); len(without.of("counter")) > 0 {
		t.Errorf("--counters none gave %v", without.of("counter"))
	}
}

func TestSourcesThatFailOrHangDoNotStopATrace(t *testing.T) {
	tree, job := amdTree(t), startPuppet(t)
	tree.put("devices/virtual/kfd/kfd", "topology/nodes/1/properties", "nonsense")
	stuck := filepath.Join(tree.root, "bus/pci/devices", amdGPU, "mem_busy_percent")
	must(t, os.Remove(stuck))
	must(t, syscall.Mkfifo(stuck, 0o644))
	tr := attach(t, job.pid, "--sysfs", tree.root, "--counters", "20ms")
	job.do("launch 3")
	job.awaitOnDisk(tr.path(captureFile))
	all := tr.stop()
	if notes := all.of("note").where(func(e event) bool { return e.Name == "counters_failed" }); len(all.of("kernel")) != 3 || len(notes) != 1 {
		t.Errorf("got %v", all)
	}
	wantPhrases(t, tr.Stdout(), "GPU counters are missing")
	wantPhrases(t, tr.Stderr(), "warning: GPU counters are missing")
}

func TestWatchAndTopShowCounters(t *testing.T) {
	tree, job := amdTree(t), startPuppet(t)
	tree.putKFDProcess(job.pid, "0", "1000")
	w := startWatch(t, job.pid, "--sysfs", tree.root, "--counters", "50ms")
	job.do("launch 1")
	w.await(87, "sampled_value", "name", "gpu_busy", "gpu", amdGPU, "vgpu", "global", "unit", "percent")
	w.await(0, "sampled_total", "name", "page_faults", "pid", job.pid)
	tree.putKFDProcess(job.pid, "0", "1012")
	w.await(12, "sampled_total", "name", "page_faults", "pid", job.pid)

	p := startTop(t, fmt.Sprint("-p ", job.pid, " --sysfs ", tree.root))
	p.await(`Global +busy +memory +clock`, amdGPU+` +87% +32.0 GiB +1700 MHz`, `v vGPU`)
	p.tmux("send-keys", "v")
	p.await(`Processes .*\n +` + amdGPU + ` pid \d+ +cu_occupancy 52, kfd_memory_used 1.00 GiB`)
	p.tmux("send-keys", "V")
	p.await(`Global +busy`)
}
