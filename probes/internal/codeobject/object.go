package codeobject

import (
	"errors"
	"sort"
)

// An Object is one code object, as loaded for one GPU. It never changes, and stays usable after its
// unload.
type Object struct {
	// URI says where it was loaded from. What is there may have changed since.
	URI string
	// Start and Size are those of the loaded image. Size is 0 if it could not be read.
	Start, Size uint64
	// Executable is the handle of the hsa_executable_t that it is in, unless the loader has changed shape.
	Executable uint64
	// Err says why the object has no symbols.
	Err error

	entry   entry
	symbols symbols
	// tableBytes is how much was read for the symbols.
	tableBytes uint64
	// fingerprint is set where the entry has no serial number.
	fingerprint uint64
}

// A Symbol is a kernel's descriptor or a function.
type Symbol struct {
	// Name is mangled, and has no ".kd".
	Name string
	// Address is in the loaded image.
	Address, Size uint64
	// Descriptor says that Address is a kernel_object, as dispatch packets have it.
	Descriptor bool
}

// Kernels returns the kernels' descriptors, by address.
func (o *Object) Kernels() []Symbol {
	var kernels []Symbol
	for _, s := range o.symbols.byOffset {
		if s.descriptor {
			kernels = append(kernels, o.expand(s))
		}
	}
	return kernels
}

// Find returns the symbol that holds an address. The nearest one is not the right one.
func (o *Object) Find(address uint64) (Symbol, bool) {
	list, offset := o.symbols.byOffset, address-o.Start
	i := sort.Search(len(list), func(i int) bool { return uint64(list[i].offset) > offset }) - 1
	if i < 0 || offset-uint64(list[i].offset) >= uint64(max(list[i].size, 1)) {
		return Symbol{}, false
	}
	return o.expand(list[i]), true
}

func (o *Object) expand(s symbol) Symbol {
	return Symbol{
		Name:       o.symbols.names.Value()[s.nameStart:s.nameEnd],
		Address:    o.Start + uint64(s.offset),
		Size:       uint64(s.size),
		Descriptor: s.descriptor,
	}
}

// readObject returns nil for an object that was unloaded meanwhile.
func (t *Table) readObject(e entry) *Object {
	o := &Object{URI: t.memory.text(e.name), Start: e.start, entry: e}
	if owner := t.memory.words(e.node-executableBack, 1); len(owner) > 0 {
		o.Executable = owner[0]
	}
	var staged uint64
	o.Size, staged = t.memory.segmentOf(e)

	// The image that the GPU runs is the truth. What the URI names is a last resort, since a buffer
	// may have been used again.
	file, err := openELF(t.memory.from(staged), asLoaded)
	if err != nil {
		file, err = openELF(t.memory.from(e.start), asLoaded)
	}
	if errors.Is(err, errUnreadable) {
		if source, ok := t.openURI(o.URI); ok {
			file, err = openELF(source, asStored)
		}
	}
	if err == nil && o.Size != 0 && file.imageSize != o.Size {
		err = errors.New("its headers do not fit the loaded image")
	}
	if err == nil {
		o.Size = file.imageSize
		o.symbols, o.tableBytes, err = file.readSymbols(t.allowance)
	}
	o.Err = err
	if !e.numbered {
		o.fingerprint = t.fingerprintAt(e.start)
	}
	if again, _, err := t.readEntry(e.node, e.serialAt); err != nil || again != e {
		return nil
	}
	return o
}

// holdsSameCode tells an object from a later one for which malloc and the GPU's allocator gave all
// the same addresses. Only an entry without a serial number leaves that open.
func (t *Table) holdsSameCode(o *Object) bool {
	return o.entry.numbered || t.memory.text(o.entry.name) == o.URI && t.fingerprintAt(o.Start) == o.fingerprint
}

func (t *Table) fingerprintAt(start uint64) uint64 {
	file, err := openELF(t.memory.from(start), asLoaded)
	if err != nil {
		return 0
	}
	return file.fingerprint()
}
