package inspector

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gtrace/gtrace/internal/event"
)

const epoch = 1_800_000_000e9

type memoryFolder struct {
	files          map[string]string
	open, mostOpen int
}

type memoryFile struct {
	bytes.Buffer
	folder *memoryFolder
}

func (d *memoryFolder) create() (File, error) {
	d.open++
	d.mostOpen = max(d.mostOpen, d.open)
	return &memoryFile{folder: d}, nil
}

func (f *memoryFile) ReadAt(b []byte, at int64) (int, error) {
	return bytes.NewReader(f.Bytes()).ReadAt(b, at)
}

func (f *memoryFile) CommitAs(name string) error {
	f.folder.files[name] = f.String()
	f.Abort()
	return nil
}

func (f *memoryFile) Abort() { f.folder.open-- }

func export(t *testing.T, events ...event.Event) (*memoryFolder, *Writer) {
	t.Helper()
	dir := &memoryFolder{files: map[string]string{}}
	w := New(dir.create)
	var reused event.Event
	for _, reused = range events {
		if err := w.Write(&reused); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil || dir.open != 0 {
		t.Fatalf("%d files are open: %v", dir.open, err)
	}
	return dir, w
}

func check(t *testing.T, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func collective(name string, launch uint64) event.Event {
	return event.Event{
		Kind: event.KindCollective, Name: name, Time: epoch, Launch: launch, Bytes: event.Some[uint64](4 << 20),
		Process:    &event.Process{ID: event.ProcessID{Host: "node01", PID: 17}},
		Span:       event.Span{Timing: event.Device, Start: epoch + 10_000, Duration: 1_882_999},
		Comm:       &event.Communicator{Hash: event.Some[uint64](0x08cb657b69b1fbe1), Rank: event.Some(0), Ranks: event.Some(4), Nodes: event.Some(1)},
		Collective: &event.CollectiveCall{Seq: event.Some(launch), Peer: event.Some(3)},
	}
}

func withChannels(e event.Event) event.Event {
	e.Collective.Timed = &event.ChannelTimes{Planned: epoch + 1500, Channels: []event.Channel{
		{ID: 2, StartSeen: epoch + 12_000, StopSeen: epoch + 1_900_000}, {ID: 5, StartSeen: epoch + 11_000, StopSeen: epoch + 11_500},
	}}
	return e
}

// column returns a key's value in each line, as text.
func column(t *testing.T, log, key string) (values []string) {
	t.Helper()
	for line := range strings.Lines(log) {
		var parts map[string]map[string]json.RawMessage
		if err := json.Unmarshal([]byte(line), &parts); err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		var value string
		for _, part := range parts {
			value += string(part[key])
		}
		values = append(values, value)
	}
	return values
}

func TestLinesHaveInspectorsForm(t *testing.T) {
	untimed := collective("Recv", 1)
	untimed.Span.Timing = event.Bound
	dir, _ := export(t, withChannels(collective("AllReduce", 0)), untimed, withChannels(collective("Send", 2)))
	const start = `{"header":{"id":"0x8cb657b69b1fbe","comm_name":"unknown","rank":0,"n_ranks":4,"nnodes":1},` +
		`"metadata":{"inspector_output_format_version":"v4.0","git_rev":"gtrace","rec_mechanism":"nccl_profiler_interface",` +
		`"dump_timestamp_us":1800000000001900,"hostname":"node01","pid":17},`
	const times = `"kernel_events":[` +
		`{"channel_id":2,"kernel_start_ts":1800000000000012,"kernel_stop_ts":1800000000001900,"kernel_record_ts":1800000000001900},` +
		`{"channel_id":5,"kernel_start_ts":1800000000000011,"kernel_stop_ts":1800000000000011,"kernel_record_ts":1800000000000011}]}}}` + "\n"
	check(t, map[string]string{"node01-pid17.log": start +
		`"coll_perf":{"coll":"AllReduce","coll_sn":0,"coll_msg_size_bytes":4194304,"coll_exec_time_us":1882,"coll_timing_source":"kernel_gpu",` +
		`"coll_algobw_gbs":2.228642,"coll_busbw_gbs":3.342963,"event_trace_sn":{"coll_start_sn":1,"coll_stop_sn":2,"kernel_events":[` +
		`{"channel_id":2,"kernel_start_sn":6,"kernel_stop_sn":8,"kernel_record_sn":7},{"channel_id":5,"kernel_start_sn":3,"kernel_stop_sn":5,"kernel_record_sn":4}]},` +
		`"event_trace_ts":{"coll_start_ts":1800000000000001,"coll_stop_ts":1800000000000001,` + times + start +
		`"p2p_perf":{"p2p":"Send","p2p_sn":2,"p2p_peer":3,"p2p_msg_size_bytes":4194304,"p2p_exec_time_us":1882,"p2p_timing_source":"kernel_gpu",` +
		`"p2p_algobw_gbs":2.228642,"p2p_busbw_gbs":2.228642,"event_trace_sn":{"p2p_start_sn":3,"p2p_stop_sn":4,"kernel_events":[` +
		`{"channel_id":2,"kernel_start_sn":8,"kernel_stop_sn":10,"kernel_record_sn":9},{"channel_id":5,"kernel_start_sn":5,"kernel_stop_sn":7,"kernel_record_sn":6}]},` +
		`"event_trace_ts":{"p2p_start_ts":1800000000000001,"p2p_stop_ts":1800000000000001,` + times}, dir.files)
}

func TestWhatIsNotKnownKeepsItsTypeAndIsSaid(t *testing.T) {
	tiny, split, bare, captured := collective("Broadcast", 1), collective("AlltoAll", 3), collective("AllGather", 4), collective("Reduce", 0)
	empty := collective("AllReduce", 0)
	empty.Bytes.Value, empty.Span = 0, event.Span{}
	tiny.Bytes.Value, tiny.Span.Duration = 4, 800
	split.Collective, bare.Collective, bare.Comm, captured.Captured = nil, nil, nil, true
	dir, w := export(t, tiny, collective("AllGather", 2), collective("ReduceScatter", 2), split, bare, captured, empty)
	log := dir.files["node01-pid17.log"]
	check(t, []string{`"kernel_span"`, `"shared_kernel_span"`, `"shared_kernel_span"`, `"kernel_span"`, `"kernel_span"`}, column(t, log, "rec_mechanism"))
	check(t, []string{"1", "2", "2", "-1", "-1"}, column(t, log, "coll_sn"))
	check(t, []string{"0.005000", "6.685926", "6.685926", "0.000000", "0.000000"}, column(t, log, "coll_busbw_gbs"))
	check(t, []string{"4", "4", "4", "4", "-1"}, column(t, log, "n_ranks"))
	check(t, make([]string, 5), column(t, log, "event_trace_ts"))
	remarks := w.Remarks()
	for i, want := range []string{"no kernel of NCCL's: 1 collective", "inside graphs", "event trace: 5 records", "lower limit: 2 records", "each peer: 1 record", "graph: 1 record", "read: 1 record"} {
		if i >= len(remarks) || !strings.Contains(remarks[i], want) {
			t.Fatalf("remark %d lacks %q: %q", i, want, remarks)
		}
	}
}

func TestATraceWithoutGPUTimesSaysHowToGetThem(t *testing.T) {
	bound := collective("AllReduce", 1)
	bound.Span.Timing = event.Observed
	for cure, other := range map[string]event.Event{
		"--inject":                  {},
		"GPU_FORCE_QUEUE_PROFILING": {Kind: event.KindKernel, Packet: &event.Packet{}},
		"gtrace report":             {Kind: event.KindNote, Name: "cupti_other_client"},
	} {
		dir, w := export(t, other, bound)
		if r := w.Remarks(); len(dir.files) > 0 || !strings.Contains(w.WhyEmpty(), "GPU's own clock") || len(r) != 1 || !strings.Contains(r[0], cure) {
			t.Errorf("%s: %v, %q, %q", cure, dir.files, w.WhyEmpty(), r)
		}
	}
}

func TestNamesStayText(t *testing.T) {
	var events []event.Event
	for _, host := range []string{"../../x", "a\x00\n\xff", "", strings.Repeat("h", 300)} {
		e := collective("AllReduce", 1)
		e.Process.ID.Host, e.Comm.Name = host, "\"}\n\x1b"
		events = append(events, e)
	}
	dir, _ := export(t, events...)
	check(t, []string{"%2E.%2F..%2Fx-pid17.log", "a%00%0A%FF-pid17.log", strings.Repeat("h", 200) + "-pid17.log", "unknown-pid17.log"}, slices.Sorted(maps.Keys(dir.files)))
	for _, log := range dir.files {
		check(t, []string{`"\"}\u000a\u001b"`}, column(t, log, "comm_name"))
	}
}

func TestManyProcessesShareFewOpenFiles(t *testing.T) {
	const processes, each = 2 * maxOpen, 200
	var events []event.Event
	var want []string
	for seq := range uint64(each) {
		want = append(want, fmt.Sprint(seq))
		for pid := range processes {
			e := withChannels(collective("AllReduce", seq))
			e.Process.ID.PID = pid
			events = append(events, e)
		}
	}
	dir, w := export(t, events...)
	if len(dir.files) != processes || dir.mostOpen > maxOpen+2 || w.folder.buffered > bufferBudget {
		t.Fatalf("%d files, of which %d were open at once; %d bytes buffered", len(dir.files), dir.mostOpen, w.folder.buffered)
	}
	for _, pid := range []int{0, maxOpen + 1, processes - 1} {
		log := dir.files[fmt.Sprintf("node01-pid%d.log", pid)]
		check(t, want, column(t, log, "coll_sn"))
		check(t, slices.Repeat([]string{fmt.Sprint(pid)}, each), column(t, log, "pid"))
	}
}

func TestAFileThatCannotBeMadeFailsTheWriter(t *testing.T) {
	full := errors.New("full")
	w := New(func() (File, error) { return nil, full })
	if err := errors.Join(w.Write(new(collective("AllReduce", 1))), w.Close()); !errors.Is(err, full) {
		t.Error(err)
	}
}

func TestSheddingIsRemarkedOn(t *testing.T) {
	_, w := export(t, event.Event{Kind: event.KindLost, Name: event.ShedName([]string{event.ShedKernels, event.ShedPolls})})
	if r := w.Remarks(); len(r) != 1 || !strings.Contains(r[0], "shed for a time: kernels, polls;") {
		t.Errorf("%q", r)
	}
}
