//go:build linux

package e2e

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed"
)

// What a collective of testdata/cases/enqueue.c says of its communicator, by how much can be known.
const (
	wholeIdentity = "rank 5 of 12, device 3, hash 1122334455667788, nodes 2"
	codeIdentity  = "rank 5 of 12, device 3, hash , nodes "
	noIdentity    = "rank  of , device , hash , nodes "
)

func buildMadeUpNCCL(t *testing.T, name string, flags ...string) string {
	t.Helper()
	must(t, buildCases())
	path := filepath.Join(t.TempDir(), name)
	gcc := exec.Command("gcc", slices.Concat(strings.Fields("-std=gnu2x -O2 -Wall -Wextra -Werror -fPIC -shared -o"), []string{path}, flags, []string{"enqueue.c"})...)
	gcc.Dir = testbed.Testdata("cases")
	runWell(t, gcc)
	return path
}

// wantIdentities traces calls that each make one AllReduce, and returns the trace's remarks.
func wantIdentities(t *testing.T, p *puppet, calls []string, want ...string) string {
	t.Helper()
	tr := attach(t, p.pid)
	for _, call := range calls {
		p.do("call " + call)
	}
	made := p.do("launch 3")
	all := tr.stop()
	wantLaunches(t, all, made)
	var got []string
	for _, e := range all.of("collective") {
		if e.Name != "AllReduce" || fieldText(e.Bytes) != "4000" || e.Seq != nil {
			t.Errorf("want an AllReduce of 4000 bytes with no number: %+v", e)
		}
		got = append(got, fmt.Sprintf("rank %s of %s, device %s, hash %s, nodes %s",
			fieldText(e.Rank), fieldText(e.NRanks), fieldText(e.Device), e.Comm, fieldText(e.NNodes)))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q; remarks: %q", got, want, remarksIn(all))
	}
	return strings.Join(remarksIn(all), "\n")
}

func TestUnknownNCCLGivesRightValuesOrNone(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ flags, identity, note string }{
		"moved fields":           {"-g", wholeIdentity, "NCCL 2.99.1 gives collectives no sequence number"},
		"moved fields, stripped": {"-s", codeIdentity, "is stripped, so collectives have no hash"},
		"a hash of another size": {"-g -DHASH_TYPE=uint32_t", "rank 5 of 12, device 3, hash , nodes 2", "gives collectives no hash"},
		"another build's DWARF":  {"-g -DSHIFT=64", codeIdentity, "disagrees with the library's code"},
	} {
		t.Run(name, func(t *testing.T) {
			p := startPuppet(t, "load "+buildMadeUpNCCL(t, "libnccl.so.2", strings.Fields(c.flags)...))
			wantPhrases(t, wantIdentities(t, p, []string{"reduce"}, c.identity), c.note)
		})
	}
}

func TestNCCLLinkedIntoAnotherLibraryIsFoundByItsHiddenSymbols(t *testing.T) {
	t.Parallel()
	library := buildMadeUpNCCL(t, "libframework.so", "-g", "-DLINKED_IN", "driver.c")
	if exported := outputOf(t, exec.Command("nm", "--dynamic", library)); strings.Contains(exported, "nccl") {
		t.Fatalf("the library exports NCCL:\n%s", exported)
	}
	p := startPuppetWith(t, exec.Command(caseFile(t, "job"), "load "+library))
	wantIdentities(t, p, []string{"reduce"}, wholeIdentity)
}

func TestWildAndCircularMemoryGivesNoWrongValue(t *testing.T) {
	t.Parallel()
	p := startPuppet(t, "load "+buildMadeUpNCCL(t, "libnccl.so.2", "-g"))
	wantIdentities(t, p, []string{"reduce_on_a_wild_pointer", "reduce_with_a_rank_past_the_size", "reduce_in_circles", "reduce"},
		noIdentity, noIdentity, wholeIdentity, wholeIdentity)
	if r := hangOf(t, p.pid); len(r.Communicators) != 1 || r.Communicators[0].NRanks != 12 {
		t.Errorf("want only the sound communicator:\n%s", r.printed)
	}
	p.finish()
}

func TestCorruptHugeOrCircularDWARFLeavesWhatTheCodeTells(t *testing.T) {
	t.Parallel()
	info := func(file *elf.File, content []byte) []byte {
		s := file.Section(".debug_info")
		return content[s.Offset:][:s.Size]
	}
	for name, c := range map[string]struct {
		flags string
		spoil func(file *elf.File, content []byte)
	}{
		"garbage": {"-g", func(file *elf.File, content []byte) {
			const unitHeader = 12
			copy(info(file, content)[unitHeader:], bytes.Repeat([]byte{0xff}, len(content)))
		}},
		"a unit past the file's end": {"-g", func(file *elf.File, content []byte) {
			binary.LittleEndian.PutUint32(info(file, content), 1<<31)
		}},
		"a terabyte once unpacked": {"-g -gz", func(file *elf.File, content []byte) {
			const sizeField = 8
			binary.LittleEndian.PutUint64(content[file.Section(".debug_info").Offset+sizeField:], 1<<40)
		}},
		"types that are their own": {"-g", func(file *elf.File, content []byte) {
			tieTypesInACircle(t, file, info(file, content))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			content := contentOf(t, buildMadeUpNCCL(t, "whole.so", strings.Fields(c.flags)...))
			file, err := elf.NewFile(bytes.NewReader(slices.Clone(content)))
			must(t, err)
			c.spoil(file, content)
			p := startPuppet(t, "load "+putFile(t, t.TempDir(), "libnccl.so.2", content))
			wantPhrases(t, wantIdentities(t, p, []string{"reduce"}, codeIdentity), "debug information that cannot be used")
			p.finish()
		})
	}
}

// tieTypesInACircle makes every member's type a typedef of itself.
func tieTypesInACircle(t *testing.T, file *elf.File, info []byte) {
	data, err := file.DWARF()
	must(t, err)
	var entries []*dwarf.Entry
	for r := data.Reader(); ; {
		entry, err := r.Next()
		if must(t, err); entry == nil {
			break
		}
		entries = append(entries, entry)
	}
	circle := entries[slices.IndexFunc(entries, func(e *dwarf.Entry) bool { return e.Tag == dwarf.TagTypedef })].Offset
	// The file has one unit, so a reference is an offset in the section.
	reference := func(to dwarf.Offset) []byte { return binary.LittleEndian.AppendUint32(nil, uint32(to)) }
	for _, e := range entries {
		if to, ok := e.Val(dwarf.AttrType).(dwarf.Offset); ok && (e.Tag == dwarf.TagMember || e.Offset == circle) {
			copy(info[int(e.Offset)+bytes.Index(info[e.Offset:], reference(to)):], reference(circle))
		}
	}
}
