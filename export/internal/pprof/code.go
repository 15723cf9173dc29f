package pprof

import (
	"encoding/binary"
	"hash/maphash"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/text"
)

const (
	// codeBudget leaves some of detailBudget to the calls, which samples of GPU code far outnumber.
	codeBudget = detailBudget / 4 * 3
	// offsetFile is the file of a kernel's function, whose line numbers are byte offsets. Addresses
	// differ between ranks and GPUs, but offsets do not, so pprof -lines adds them up.
	offsetFile = "offset"
	// unknownCode names a sample that lies in no known code object.
	unknownCode = "(unknown code)"
)

// gpuCode holds the parts of a profile that stand for the GPU's own instructions.
type gpuCode struct {
	mappings     map[string]*profile.Mapping
	kernels      map[string]*profile.Function
	instructions map[instruction]*profile.Location
}

type instruction struct {
	codeObject, kernel string
	address, offset    uint64
}

// codeValues returns the totals to which a sample of a GPU's program counter adds.
func (t *samples) codeValues(e *event.Event) []int64 {
	at, l := instruction{codeObject: e.CodeObject, kernel: e.Name, address: e.Address.Value}, labelsOf(e)
	if at.kernel == "" {
		at.kernel = unknownCode
	}
	if e.Sample != nil {
		at.offset, l.shaderEngine = e.Sample.Offset.Value, e.Sample.ShaderEngine
	}
	key := appendString(appendKey(t.key[:0], e.Kind, at.kernel, callers{}, l), at.codeObject)
	t.key = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(key, at.address), at.offset)
	hash := maphash.Bytes(t.seed, t.key)
	if s := t.byHash[hash]; s != nil {
		return s.Value
	}
	if t.used >= codeBudget {
		return t.bareValues(e.Kind, at.kernel)
	}
	return t.add(hash, l, []*profile.Location{t.instruction(at), t.location(e.Kind.String())}).Value
}

func (t *samples) instruction(at instruction) *profile.Location {
	l := t.code.instructions[at]
	if l != nil {
		return l
	}
	function := t.code.kernels[at.kernel]
	if function == nil {
		function = t.addFunction(at.kernel)
		function.Filename = offsetFile
		t.code.kernels[at.kernel] = function
	}
	l = t.addLocation(t.mapping(at.codeObject), function)
	l.Address, l.Line[0].Line = at.address, int64(at.offset)
	t.code.instructions[at] = l
	t.used += nameCost
	return l
}

func (t *samples) mapping(uri string) *profile.Mapping {
	p := t.profile
	if uri == "" {
		return p.Mapping[0]
	}
	m := t.code.mappings[uri]
	if m == nil {
		m = &profile.Mapping{ID: uint64(len(p.Mapping) + 1), File: mappingFile(uri), HasFunctions: true}
		p.Mapping, t.code.mappings[uri] = append(p.Mapping, m), m
		t.used += nameCost + 2*len(uri)
	}
	return m
}

// mappingFile names a code object in a way that is no URL, since pprof erases those.
func mappingFile(uri string) string {
	if path, ok := strings.CutPrefix(uri, "file://"); ok {
		return text.Valid(path)
	}
	return "[" + text.Valid(uri) + "]"
}
