package input

import (
	"bytes"
	"io"
	"os"
	"path/filepath"

	"github.com/gtrace/gtrace/internal/capture"
)

// distinct collects files, and of copies the longest, since one may have been taken while it grew.
type distinct struct {
	paths   []string
	sizes   []int64
	byStart map[string][]int
}

func (d *distinct) add(path string, info os.FileInfo) {
	start := firstBytes(path)
	key := string(start)
	if len(start) == 0 {
		key, _ = filepath.Abs(path) // it fails only where the file could not have been found
	}
	for _, i := range d.byStart[key] {
		// A capture starts with its times and a checksum. Logs may start with the same other output.
		if len(start) == 0 || capture.HasMagic(start) || agree(path, d.paths[i]) {
			if info.Size() > d.sizes[i] {
				d.paths[i], d.sizes[i] = path, info.Size()
			}
			return
		}
	}
	d.byStart[key] = append(d.byStart[key], len(d.paths))
	d.paths, d.sizes = append(d.paths, path), append(d.sizes, info.Size())
}

// agree reports whether two files are the same up to the end of the shorter.
func agree(pathA, pathB string) bool {
	const blockSize = 16 << 10
	var files [2]*os.File
	for i, path := range []string{pathA, pathB} {
		file, err := os.Open(path)
		if err != nil {
			return false
		}
		defer file.Close()
		files[i] = file
	}
	a, b := make([]byte, blockSize), make([]byte, blockSize)
	for at := int64(0); ; at += blockSize {
		inA, errA := files[0].ReadAt(a, at)
		inB, errB := files[1].ReadAt(b, at)
		if n := min(inA, inB); !bytes.Equal(a[:n], b[:n]) {
			return false
		}
		if errA != nil || errB != nil {
			return (errA == nil || errA == io.EOF) && (errB == nil || errB == io.EOF)
		}
	}
}
