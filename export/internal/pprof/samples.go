package pprof

import (
	"encoding/binary"
	"hash/maphash"

	"github.com/google/pprof/profile"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/text"
)

// The table fills in two steps. Past detailBudget, in bytes, a new sample keeps only its name and
// kind. Past nameBudget it keeps only its kind.
const (
	detailBudget = 28 << 20
	nameBudget   = 32 << 20

	// What an entry takes, roughly, with what encoding it needs.
	sampleCost = 500
	frameCost  = 16
	nameCost   = 300
	labelsCost = 1000

	noDetailName = "(profile full: callers and labels left out)"
	noNameName   = "(profile full: other names)"
)

// samples is a profile's bounded table of samples.
type samples struct {
	profile *profile.Profile
	// byHash stands in for a table by value, whose keys would hold a copy of every stack.
	byHash    map[uint64]*profile.Sample
	locations map[string]*profile.Location
	frames    map[string]*profile.Location
	functions map[text.Frame]*profile.Function
	products  map[text.Product]string
	labels    map[labels]labelMaps
	code      gpuCode
	used      int
	seed      maphash.Seed
	key       []byte
}

type labels struct {
	host, gpu, commName string
	worldRank           event.Optional[int]
	comm, shaderEngine  event.Optional[uint64]
	// line follows from the stack, and so is in no key.
	line string
}

// labelMaps are shared by the samples that have the same labels.
type labelMaps struct {
	text    map[string][]string
	numbers map[string][]int64
}

// The rank is a number, since pprof reads -tagfocus=rank=3 as one. Without a unit, rank 0 would be
// the same as no label. So would shader engine 0.
var numberUnits = map[string][]string{event.KeyRank.String(): {"count"}, event.KeyShaderEngine.String(): {"count"}}

func newSamples() *samples {
	return &samples{
		// A mapping that has its functions keeps pprof from looking for a binary.
		profile:   &profile.Profile{Mapping: []*profile.Mapping{{ID: 1, File: "[gtrace]", HasFunctions: true}}},
		byHash:    map[uint64]*profile.Sample{},
		locations: map[string]*profile.Location{},
		frames:    map[string]*profile.Location{},
		functions: map[text.Frame]*profile.Function{},
		products:  map[text.Product]string{},
		labels:    map[labels]labelMaps{},
		code: gpuCode{
			mappings:     map[string]*profile.Mapping{},
			kernels:      map[string]*profile.Function{},
			instructions: map[instruction]*profile.Location{},
		},
		seed: maphash.MakeSeed(),
	}
}

func labelsOf(e *event.Event) labels {
	l := labels{gpu: e.GPU}
	if e.Process != nil {
		l.host, l.worldRank = e.Process.ID.Host, e.Process.WorldRank
	}
	if e.Comm != nil {
		l.comm, l.commName = e.Comm.Hash, e.Comm.Name
	}
	return l
}

// values returns the totals to which e adds, under the given name.
func (t *samples) values(e *event.Event, name string) []int64 {
	return t.valuesUnder(e, name, callersOf(e))
}

func (t *samples) valuesUnder(e *event.Event, name string, c callers) []int64 {
	if s := t.sample(e.Kind, name, c, labelsOf(e), t.used < detailBudget); s != nil {
		return s.Value
	}
	return t.bareValues(e.Kind, name)
}

// bareValues returns the totals for what found no room for its details.
func (t *samples) bareValues(kind event.Kind, name string) []int64 {
	s := t.sample(kind, name, noDetail, labels{}, t.used < nameBudget)
	if s == nil {
		s = t.sample(kind, noNameName, callers{}, labels{}, true)
	}
	return s.Value
}

// sample returns nil if there is no such sample and it may not add one.
func (t *samples) sample(kind event.Kind, name string, c callers, l labels, add bool) *profile.Sample {
	t.key = appendKey(t.key[:0], kind, name, c, l)
	hash := maphash.Bytes(t.seed, t.key)
	if s := t.byHash[hash]; s != nil || !add {
		return s
	}
	frames := make([]*profile.Location, 0, 4+len(c.stack))
	if name != "" {
		frames = append(frames, t.location(name))
	}
	frames = append(frames, t.location(kind.String()))
	l.line = text.UserFrame(c.stack)
	return t.add(hash, l, t.appendCallers(frames, c))
}

func (t *samples) add(hash uint64, l labels, frames []*profile.Location) *profile.Sample {
	maps := t.labelMaps(l)
	s := &profile.Sample{
		Value:    make([]int64, numValues),
		Label:    maps.text,
		NumLabel: maps.numbers,
		NumUnit:  numberUnits,
		Location: frames,
	}
	t.byHash[hash] = s
	t.profile.Sample = append(t.profile.Sample, s)
	t.used += sampleCost + frameCost*len(frames)
	return s
}

func appendKey(key []byte, kind event.Kind, name string, c callers, l labels) []byte {
	key = append(key, byte(kind))
	key = appendOptional(key, uint64(l.worldRank.Value), l.worldRank.OK)
	key = appendOptional(key, l.comm.Value, l.comm.OK)
	key = appendOptional(key, l.shaderEngine.Value, l.shaderEngine.OK)
	for _, s := range [...]string{name, l.host, l.gpu, l.commName, c.product} {
		key = appendString(key, s)
	}
	key = appendOptional(key, 0, c.borrowed)
	for _, frame := range c.stack {
		key = appendString(key, frame)
	}
	return key
}

func appendOptional(key []byte, v uint64, ok bool) []byte {
	if !ok {
		return append(key, 0)
	}
	return binary.LittleEndian.AppendUint64(append(key, 1), v)
}

func appendString(key []byte, s string) []byte {
	return append(binary.AppendUvarint(key, uint64(len(s))), s...)
}

func (t *samples) location(name string) *profile.Location {
	if l := t.locations[name]; l != nil {
		return l
	}
	l := t.addLocation(t.profile.Mapping[0], t.addFunction(text.WithoutWrappers(name)))
	t.used += len(name)
	t.locations[name] = l
	return l
}

func (t *samples) addFunction(name string) *profile.Function {
	p := t.profile
	// Given a SystemName, pprof would drop the template arguments that tell kernels apart.
	function := &profile.Function{ID: uint64(len(p.Function) + 1), Name: text.Valid(name)}
	p.Function = append(p.Function, function)
	t.used += nameCost + 2*len(function.Name)
	return function
}

func (t *samples) addLocation(m *profile.Mapping, function *profile.Function) *profile.Location {
	p := t.profile
	l := &profile.Location{ID: uint64(len(p.Location) + 1), Mapping: m, Line: []profile.Line{{Function: function}}}
	p.Location = append(p.Location, l)
	return l
}

func (t *samples) labelMaps(l labels) labelMaps {
	m, ok := t.labels[l]
	if ok {
		return m
	}
	m.text, m.numbers = map[string][]string{}, map[string][]int64{}
	set := func(k event.Key, v string) {
		if v != "" {
			m.text[k.String()] = []string{text.Valid(v)}
			t.used += len(v)
		}
	}
	if l.line != "" {
		m.text[lineLabel] = []string{text.Valid(text.ShortFrame(l.line))}
	}
	set(event.KeyHost, l.host)
	set(event.KeyGPU, l.gpu)
	set(event.KeyCommName, l.commName)
	if l.comm.OK {
		set(event.KeyComm, string(event.KeyComm.AppendHex(nil, l.comm.Value)))
	}
	if l.worldRank.OK {
		m.numbers[event.KeyRank.String()] = []int64{int64(l.worldRank.Value)}
	}
	if l.shaderEngine.OK {
		m.numbers[event.KeyShaderEngine.String()] = []int64{int64(l.shaderEngine.Value)}
	}
	t.labels[l] = m
	t.used += labelsCost
	return m
}
