package elffile

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

const (
	// maxHeaders bounds the sections, and the segments. A linked file has some dozens.
	maxHeaders = 1 << 14
	// maxSectionNames bounds the bytes of all sections' names together.
	maxSectionNames = 4 << 20
)

// checkHeaders refuses what would make debug/elf take any amount of memory. That reads every table whole, and
// a sparse file can have terabytes of one at no cost to its owner.
func checkHeaders(file io.ReaderAt) error {
	read := func(offset uint64, into any) error {
		return binary.Read(io.NewSectionReader(file, int64(offset), int64(binary.Size(into))), binary.LittleEndian, into)
	}
	var header elf.Header64
	if err := read(0, &header); err != nil {
		return err
	}
	switch {
	// A count of 0 says that the true one did not fit.
	case header.Phnum > maxHeaders || header.Shnum > maxHeaders || header.Shnum == 0 && header.Shoff != 0:
		return fmt.Errorf("it has more than %d sections or segments", maxHeaders)
	case header.Phnum > 0 && int(header.Phentsize) != binary.Size(elf.Prog64{}),
		header.Shnum > 0 && int(header.Shentsize) != binary.Size(elf.Section64{}):
		return errors.New("they have an unknown size")
	case header.Shstrndx == 0 || header.Shstrndx >= header.Shnum:
		return nil // no names will be read
	}
	sections := make([]elf.Section64, header.Shnum)
	if err := read(header.Shoff, sections); err != nil {
		return err
	}
	tooLong := fmt.Errorf("the names of its sections are compressed, or have more than %d MB", maxSectionNames>>20)
	table := sections[header.Shstrndx]
	if table.Size > maxSectionNames || elf.SectionFlag(table.Flags)&elf.SHF_COMPRESSED != 0 {
		return tooLong
	}
	names := make([]byte, table.Size)
	if err := read(table.Off, names); err != nil {
		return err
	}
	// Each section gets a copy of its name, even if all share one.
	total := 0
	for _, s := range sections {
		name, _, _ := bytes.Cut(names[min(int(s.Name), len(names)):], []byte{0})
		if total += len(name); total > maxSectionNames {
			return tooLong
		}
	}
	return nil
}
