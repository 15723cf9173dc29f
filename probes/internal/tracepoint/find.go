//go:build linux

package tracepoint

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/gtrace/gtrace/internal/record"
)

// A point is a tracepoint of the running kernel that the table asks for.
type point struct {
	row
	format
	// name is "system:name".
	name string
	// phase is a value of record.TracepointPhase, or 0.
	phase uint64
	// task holds the host's id of the task that ran it, and owner an id of ownerKind.
	task, owner field
	ownerKind   idKind
}

// A catalogue is what the running kernel offers.
type catalogue struct {
	points []*point
	// unusable says of each other tracepoint that the table asks for what is wrong with it.
	unusable []string
}

func find(sysfs string) (catalogue, error) {
	events, err := openEvents(sysfs)
	if err != nil {
		return catalogue{}, err
	}
	defer events.Close()
	return findIn(events.FS()), nil
}

func findIn(events fs.FS) catalogue {
	var c catalogue
	seen := map[string]bool{}
	for _, r := range table {
		files, _ := fs.Glob(events, path.Join(r.system, r.pattern, "format")) // it fails only for a bad pattern
		for _, file := range files {
			name := r.system + ":" + path.Base(path.Dir(file))
			taken := seen[name]
			if seen[name] = true; taken || r.skip {
				continue
			}
			p := &point{row: r, name: name}
			if err := p.readFormat(events, file); err != nil {
				c.unusable = append(c.unusable, fmt.Sprintf("%s (%v)", name, err))
			} else {
				c.points = append(c.points, p)
			}
		}
	}
	c.markPairs()
	return c
}

func (p *point) readFormat(events fs.FS, file string) error {
	content, err := fs.ReadFile(events, file)
	if err != nil {
		return err
	}
	if p.format, err = parseFormat(string(content)); err != nil {
		return err
	}
	var ok bool
	if p.task, ok = p.numberField("common_pid"); !ok {
		return errors.New("it has no common_pid")
	}
	if p.firedBy == itsCause {
		return nil
	}
	for _, candidate := range ownerFields {
		if p.owner, ok = p.numberField(candidate.name); ok {
			p.ownerKind = candidate.kind
			return nil
		}
	}
	return errors.New("it names no process")
}

func (c catalogue) markPairs() {
	for _, start := range c.points {
		stem, ok := strings.CutSuffix(start.name, record.StartSuffix)
		if end := slices.IndexFunc(c.points, func(p *point) bool { return p.name == stem+record.EndSuffix }); ok && end >= 0 {
			start.phase, c.points[end].phase = record.PhaseStart, record.PhaseEnd
		}
	}
}

// hit returns what a capture keeps of a hit: not the ids that the record's process stands for.
func (p *point) hit(raw []byte) record.TracepointHit {
	hit := record.TracepointHit{Name: p.name}
	for _, f := range p.fields {
		if text, ok := f.textIn(raw); ok && f != p.owner && !strings.HasPrefix(f.name, "common_") {
			hit.Values = append(hit.Values, record.TracepointValue{Name: f.name, Text: text})
		}
	}
	return hit
}

// Describe says in one line which of the driver's tracepoints this kernel has, or why it has none.
func Describe(sysfs string) string {
	c, err := find(sysfs)
	if err != nil {
		return "none can be read: " + err.Error()
	}
	return c.describe()
}

func (c catalogue) describe() string {
	counts := map[string]int{}
	for _, p := range c.points {
		counts[p.system]++
	}
	var line string
	switch kfd, gpu := counts["amdkfd"], counts["amdgpu"]; {
	case kfd > 0:
		line = fmt.Sprintf("%d of amdkfd and %d of amdgpu", kfd, gpu)
	case gpu > 0:
		line = fmt.Sprintf("%d of amdgpu; amdkfd:* comes only with AMD's own driver package, not with mainline", gpu)
	case len(c.unusable) > 0:
		line = "none"
	default:
		line = "none, since amdgpu is not loaded; amdkfd:* also needs AMD's own driver package"
	}
	if len(c.unusable) > 0 {
		line += "; left out: " + strings.Join(c.unusable, ", ")
	}
	return line
}
