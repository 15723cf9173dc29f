// Package metrics counts events for Prometheus, in a bounded number of series. docs/reference/watch.md lists them.
package metrics

import (
	"maps"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/gtrace/gtrace/internal/analyze"
	"github.com/gtrace/gtrace/internal/event"
)

const (
	maxProcesses = 1024
	// The samples of a machine or a GPU end with no event that says so.
	sampleLife = time.Minute
)

// Metrics is a prometheus.Collector. It is safe for concurrent use.
type Metrics struct {
	state func() State

	mutex sync.Mutex
	// processes goes by pid, so that no two have the same labels.
	processes map[int]*process
	// machine has the series of no process.
	machine process
	sets    int
	// windowBegan is the clock by which series age, and previousBegan its value before.
	windowBegan, previousBegan time.Time
	analysis                   *analyze.Analysis
	stragglers                 map[event.ProcessID]string
	losses                     map[string]uint64
	overflowed                 uint64
}

type process struct {
	identity *event.Process
	series   map[key]*series
	// usesGPU is false for launchers and data workers, which come and go by the hundred.
	usesGPU bool
}

// New returns Metrics that call state at each scrape and each EndWindow, with their lock held.
func New(state func() State) *Metrics {
	return &Metrics{
		state: state, processes: map[int]*process{}, machine: process{series: map[key]*series{}},
		windowBegan: time.Now(), analysis: analyze.New(), losses: map[string]uint64{},
	}
}

// Add counts an event, and does not keep it.
func (m *Metrics) Add(e *event.Event) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.analysis.Add(e)
	switch {
	case e.Kind == event.KindLost:
		m.lose(e)
	case e.Kind == event.KindProcess:
		if p := m.known(e.Process); p != nil {
			m.forget(p)
		}
	case !e.Captured && !e.Status.OK:
		m.count(e)
	}
}

func (m *Metrics) known(identity *event.Process) *process {
	if identity == nil {
		return nil
	}
	if p := m.processes[identity.ID.PID]; p != nil && p.identity.ID == identity.ID {
		return p
	}
	return nil
}

// processOf returns nil if there is no room.
func (m *Metrics) processOf(e *event.Event) *process {
	if e.Process == nil || e.Process.ID.PID == 0 {
		return &m.machine
	}
	p := m.known(e.Process)
	if p == nil {
		if earlier := m.processes[e.Process.ID.PID]; earlier != nil {
			m.forget(earlier)
		}
		if len(m.processes) >= maxProcesses {
			return nil
		}
		p = &process{series: map[key]*series{}}
		m.processes[e.Process.ID.PID] = p
	}
	p.identity, p.usesGPU = e.Process, p.usesGPU || e.Kind != event.KindGC && e.Kind != event.KindRange
	return p
}

func (m *Metrics) forget(p *process) {
	m.sets -= len(p.series)
	delete(m.processes, p.identity.ID.PID)
}

func (m *Metrics) dropSeries(p *process, drop func(key, *series) bool) {
	m.sets -= len(p.series)
	maps.DeleteFunc(p.series, drop)
	m.sets += len(p.series)
}

// EndWindow publishes the rates, the extremes and the stragglers since it was last called.
func (m *Metrics) EndWindow(now time.Time) {
	m.mutex.Lock()
	ended := m.analysis
	m.analysis = analyze.New()
	m.age(now)
	m.mutex.Unlock()

	stragglers := map[event.ProcessID]string{}
	for _, f := range ended.Finish().Findings {
		// Ranks alone would not tell one job's from another's.
		for _, moment := range f.Moments {
			if f.Kind == "straggler" && moment.Process != nil && stragglers[moment.Process.ID] == "" {
				stragglers[moment.Process.ID] = label(f.Cause)
			}
		}
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.stragglers = stragglers
}

func (m *Metrics) age(now time.Time) {
	alive := map[event.ProcessID]bool{}
	for _, p := range m.state().Processes {
		alive[p.ID] = true
	}
	for _, p := range m.processes {
		if alive[p.identity.ID] {
			m.ageSeries(p, now)
		} else {
			m.forget(p)
		}
	}
	m.ageSeries(&m.machine, now)
	m.previousBegan, m.windowBegan = m.windowBegan, now
}

// Describe describes nothing, since most series come and go.
func (m *Metrics) Describe(chan<- *prometheus.Desc) {}

// Collect takes its copy first, so that a slow receiver does not hold up Add.
func (m *Metrics) Collect(out chan<- prometheus.Metric) {
	for _, metric := range m.copyAll() {
		out <- metric
	}
}

func (m *Metrics) copyAll() (all page) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	state := m.state()
	all.addState(&state)
	all.counter(overflowedEvents, float64(m.overflowed))
	for cause, n := range m.losses {
		all.counter(losses, float64(n), cause)
	}
	all.addSeries(&m.machine, "", "")
	shown := map[int]bool{}
	for _, live := range state.Processes {
		p := m.known(&event.Process{ID: live.ID})
		if !live.Idle.OK && (p == nil || !p.usesGPU) || shown[live.ID.PID] || len(shown) == maxProcesses {
			continue
		}
		shown[live.ID.PID] = true
		pid, rank := strconv.Itoa(live.ID.PID), ""
		if p != nil {
			rank = number(p.identity.WorldRank)
			all.addSeries(p, pid, rank)
		}
		all.addProcess(live, pid, rank)
		if cause, late := m.stragglers[live.ID]; late {
			all.gauge(straggler, 1, pid, rank, cause)
		}
	}
	return all
}
