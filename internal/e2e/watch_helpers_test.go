//go:build linux

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/gtrace/gtrace/internal/testbed"
)

// A watcher is a running gtrace watch, which listens on a free port of loopback.
type watcher struct {
	*trace
	address string
}

// watchArguments sheds nothing, so that counts can be compared with a job's log.
func watchArguments(more ...string) []string {
	return append([]string{"watch", "--listen", "127.0.0.1:0", "--window", "1", "--max-overhead", "none", "--dumps", "dumps"}, more...)
}

func startWatch(t *testing.T, pid int, arguments ...string) *watcher {
	t.Helper()
	return startWatchWith(t, gtraceIn(t.TempDir(), append(watchArguments("-p", strconv.Itoa(pid)), arguments...)...))
}

func startWatchWith(t *testing.T, command *exec.Cmd) *watcher {
	t.Helper()
	w := &watcher{trace: startTraceWith(t, command)}
	if found := regexp.MustCompile(`http://(127\.0\.0\.1:\d+)/metrics`).FindStringSubmatch(w.Stderr()); found != nil {
		w.address = found[1]
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(w.Stderr())
		}
	})
	return w
}

func askLoopback(t *testing.T, method, address string, header http.Header) (status int, body []byte) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, "http://"+address, nil)
	must(t, err)
	request.Header = header
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: patience}).Do(request)
	must(t, err)
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, body
}

func (w *watcher) page() []byte {
	w.t.Helper()
	status, body := askLoopback(w.t, "GET", w.address+"/metrics", http.Header{})
	if status != http.StatusOK {
		w.t.Fatalf("status %d: %s", status, body)
	}
	return body
}

// scraped are the samples of one page.
type scraped model.Vector

func (w *watcher) scrape() scraped { return parseScrape(w.t, w.page()) }

func parseScrape(t *testing.T, page []byte) (all scraped) {
	t.Helper()
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(page))
	must(t, err)
	for _, family := range families {
		samples, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, family)
		must(t, err)
		all = append(all, samples...)
	}
	return all
}

// of takes a name without its prefix, and then pairs of a label and its value.
func (all scraped) of(name string, pairs ...any) scraped {
	return slices.DeleteFunc(slices.Clone(all), func(s *model.Sample) bool {
		for pair := range slices.Chunk(pairs, 2) {
			if string(s.Metric[model.LabelName(fmt.Sprint(pair[0]))]) != fmt.Sprint(pair[1]) {
				return true
			}
		}
		return name != "" && string(s.Metric[model.MetricNameLabel]) != "gtrace_"+name
	})
}

func (all scraped) sum(name string, pairs ...any) (total float64) {
	for _, s := range all.of(name, pairs...) {
		total += float64(s.Value)
	}
	return total
}

// await returns the first page on which a metric's sum has a value.
func (w *watcher) await(value float64, name string, pairs ...any) (all scraped) {
	w.t.Helper()
	pollUntil(w.t, fmt.Sprint(name, pairs, " is ", value), func() bool {
		all = w.scrape()
		return len(all.of(name, pairs...)) > 0 && all.sum(name, pairs...) == value
	})
	return all
}

// awaitDump returns the path of the nth dump, from 1.
func (w *watcher) awaitDump(n int) string {
	w.t.Helper()
	var found [][]string
	pollUntil(w.t, fmt.Sprint("dump ", n, " is logged"), func() bool {
		found = regexp.MustCompile(`(?m)^Dumped (.*)$`).FindAllStringSubmatch(w.Stderr(), -1)
		return len(found) >= n
	})
	return found[n-1][1]
}

func (w *watcher) signal() { must(w.t, w.Process.Signal(syscall.SIGUSR1)) }

// wantWholeDump returns the events of a dump's capture.
func wantWholeDump(t *testing.T, dump string) events {
	t.Helper()
	if names := namesIn(t, dump); !slices.Equal(names, []string{"recent.gtrace", "snapshot.gtrace"}) {
		t.Fatalf("%s holds %q", dump, names)
	}
	if r := runWell(t, gtraceIn("", "report", dump)); r.stderr != "" {
		t.Errorf("the report of %s: %v", dump, r)
	}
	all := exportedEvents(t, filepath.Join(dump, "recent.gtrace"))
	if cut := notesNamed(all, "capture_cut_short"); len(cut) > 0 {
		t.Errorf("%s is cut short", dump)
	}
	return all
}

func checkWithPromtool(t *testing.T, page []byte) {
	t.Helper()
	must(t, testbed.NeedDaemon("promtool", "prometheus"))
	command := exec.Command("promtool", "check", "metrics")
	command.Stdin = bytes.NewReader(page)
	runWell(t, command)
}

// startPrometheus returns a function that asks a real Prometheus, which scrapes one address, for a query's
// result. It is empty until there is one.
func startPrometheus(t *testing.T, target string) (query func(string) scraped) {
	t.Helper()
	must(t, testbed.NeedDaemon("prometheus", "prometheus"))
	dir := t.TempDir()
	configuration := putFile(t, dir, "prometheus.yml", fmt.Appendf(nil,
		"scrape_configs: [{job_name: gtrace, scrape_interval: 1s, static_configs: [{targets: [%q]}]}]\n", target))
	log, err := os.Create(filepath.Join(dir, "log"))
	must(t, err)
	defer log.Close()
	server := exec.Command("prometheus", "--config.file", configuration, "--storage.tsdb.path", filepath.Join(dir, "data"),
		"--web.listen-address", "127.0.0.1:0")
	server.Stderr = log
	must(t, server.Start())
	t.Cleanup(func() { _, _ = server.Process.Kill(), server.Wait() })

	var address []string
	pollUntil(t, "Prometheus is ready", func() bool {
		said := string(contentOf(t, log.Name()))
		address = regexp.MustCompile(`"Listening on".* address=(127\.0\.0\.1:\d+)`).FindStringSubmatch(said)
		return address != nil && strings.Contains(said, "ready to receive web requests")
	})
	return func(query string) scraped {
		t.Helper()
		status, body := askLoopback(t, "GET", address[1]+"/api/v1/query?query="+url.QueryEscape(query), http.Header{})
		var answer struct{ Data struct{ Result model.Vector } }
		if err := json.Unmarshal(body, &answer); err != nil || status != http.StatusOK {
			t.Fatalf("%s: status %d, %v: %s", query, status, err, body)
		}
		return scraped(answer.Data.Result)
	}
}
