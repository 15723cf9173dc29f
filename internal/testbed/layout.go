package testbed

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// The test bed reads DWARF with code of its own, so that a mistake in the tracer's reader cannot
// cancel out in a test.

// simulatedTypes are the types of NCCL's that the simulator reads. No version has them all.
var simulatedTypes = []string{
	"ncclComm", "ncclChannel", "ncclChannelPeer", "ncclConnector", "ncclConnInfo", "ncclConnFifo",
	"ncclKernelPlan", "ncclProxyOp", "ncclPattern_t",
	"ncclDevKernelArgs", "ncclDevWorkBatch", "ncclDevWorkColl", "ncclDevWorkP2p", "ncclDevWorkType", "ncclDevWorkStorageType",
	"ncclWork", "ncclWorkElemP2p", "ncclWorkType", "ncclWorkP2PType", "ncclDevCommAndChannels", "ncclDevChannel",
	"ncclDevWorkCollReg", "ncclDevWorkBcast", "ncclKernelCommAndChannels", "ncclDevProfiler",
}

var (
	runtimeFunction = regexp.MustCompile(`^cuda[A-Z]\w*$`)
	kernelStub      = regexp.MustCompile(`^_Z\d+(nccl\w*Kernel_|N12_GLOBAL__N_1\d+oneRankReduce)\w*$`)
)

const (
	layoutFile  = "layout.txt"
	symbolsFile = "symbols.txt"
)

// describe returns a folder that holds the library's layoutFile and symbolsFile.
func (n NCCL) describe() (string, error) {
	key := fmt.Sprint(n.original, simulatedTypes, runtimeFunction, kernelStub)
	dir, err := Cached("layout-"+n.Version, key, func(dir string) error {
		library, err := elf.Open(n.original)
		if err != nil {
			return err
		}
		defer library.Close()
		var layout, symbols bytes.Buffer
		return errors.Join(
			writeLayout(&layout, library),
			writeSymbols(&symbols, library),
			os.WriteFile(filepath.Join(dir, layoutFile), layout.Bytes(), 0o644),
			os.WriteFile(filepath.Join(dir, symbolsFile), symbols.Bytes(), 0o644),
		)
	})
	if err != nil {
		return "", fmt.Errorf("read the layout of NCCL %s: %w", n.Version, err)
	}
	return dir, nil
}

// writeSymbols lists the static runtime's functions and the kernels' host stubs, with their addresses.
func writeSymbols(w io.Writer, library *elf.File) error {
	const patchSize = 12 // what the simulator overwrites
	symbols, err := library.Symbols()
	for _, symbol := range symbols {
		switch {
		case elf.ST_TYPE(symbol.Info) != elf.STT_FUNC || symbol.Section == elf.SHN_UNDEF:
		case runtimeFunction.MatchString(symbol.Name) && symbol.Size >= patchSize:
			fmt.Fprintln(w, "runtime", symbol.Name, symbol.Value)
		case kernelStub.MatchString(symbol.Name):
			fmt.Fprintln(w, "kernel", symbol.Name, symbol.Value)
		}
	}
	return err
}

// writeLayout writes "path position width" in bits for each struct and member, and "name value 0"
// for each enumerator.
func writeLayout(w io.Writer, library *elf.File) error {
	data, err := library.DWARF()
	if err != nil {
		return err
	}
	missing := slices.Clone(simulatedTypes)
	for reader := data.Reader(); ; {
		entry, err := reader.Next()
		if entry == nil {
			return err
		}
		if entry.Tag == dwarf.TagCompileUnit {
			continue
		}
		reader.SkipChildren()
		name, _ := entry.Val(dwarf.AttrName).(string)
		i := slices.Index(missing, name)
		if i < 0 || entry.Val(dwarf.AttrDeclaration) != nil {
			continue
		}
		missing = slices.Delete(missing, i, i+1)
		typ, err := data.Type(entry.Offset)
		if err != nil {
			return err
		}
		if enum, ok := underlying(typ).(*dwarf.EnumType); ok {
			for _, enumerator := range enum.Val {
				fmt.Fprintln(w, enumerator.Name, enumerator.Val, 0)
			}
			continue
		}
		fmt.Fprintln(w, name, 0, 8*typ.Size())
		writeMembers(w, name, typ, 0)
	}
}

func writeMembers(w io.Writer, path string, typ dwarf.Type, base int64) {
	const deepest = 3
	parent, ok := underlying(typ).(*dwarf.StructType)
	if !ok || strings.Count(path, ".") == deepest {
		return
	}
	for _, field := range parent.Field {
		position, width := bitsOf(field)
		inner := path
		if field.Name != "" { // an anonymous union's members belong to its parent
			inner += "." + field.Name
			fmt.Fprintln(w, inner, base+position, max(width, 0))
		}
		writeMembers(w, inner, field.Type, base+position)
	}
}

func bitsOf(field *dwarf.StructField) (position, width int64) {
	switch {
	case field.BitSize == 0:
		return 8 * field.ByteOffset, 8 * field.Type.Size()
	case field.ByteSize != 0: // the older form counts from the top of a storage unit
		return 8*(field.ByteOffset+field.ByteSize) - field.BitOffset - field.BitSize, field.BitSize
	default:
		return field.DataBitOffset, field.BitSize
	}
}

func underlying(typ dwarf.Type) dwarf.Type {
	for {
		switch outer := typ.(type) {
		case *dwarf.TypedefType:
			typ = outer.Type
		case *dwarf.QualType:
			typ = outer.Type
		default:
			return typ
		}
	}
}
