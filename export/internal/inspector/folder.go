package inspector

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/gtrace/gtrace/internal/event"
)

const (
	// maxOpen logs have a file of their own from the start. The others share one until the end.
	maxOpen = 64
	maxLogs = 1 << 16
	// A log's lines are written once they reach flushSize, and all once together they reach bufferBudget.
	flushSize    = 64 << 10
	bufferBudget = 16 << 20
	// maxHostLength keeps a file's name within the 255 bytes that file systems allow.
	maxHostLength = 200
)

// A File gets its name when it is complete.
type File interface {
	io.Writer
	io.ReaderAt
	// CommitAs gives the file a name in its folder, and closes it.
	CommitAs(name string) error
	// Abort closes the file, and removes it unless it was committed.
	Abort()
}

// A log is the lines of one file. Processes that had the same pid in turn share it.
type log struct {
	pending []byte
	file    File
	// last is the log's latest block in the shared file, if it has no file.
	last block
	held *record
}

// A block is a part of the shared file. It starts with the place of its log's block before it.
type block struct{ Offset, Size int64 }

const blockHeader = 16

// A folder holds any number of logs in a few open files. After an error it does nothing.
type folder struct {
	create func() (File, error)
	logs   map[string]*log
	// latest saves working out the name of the log of latestID again.
	latest   *log
	latestID event.ProcessID
	open     int
	buffered int

	shared     File
	sharedSize int64
	err        error
}

func newFolder(create func() (File, error)) folder {
	return folder{create: create, logs: map[string]*log{}}
}

// fileName spells as %XX what a host name does not usually hold, and a dot that would hide the file.
func fileName(id event.ProcessID) string {
	var host strings.Builder
	for i, b := range []byte(cmp.Or(id.Host, "unknown")) {
		switch {
		case host.Len() >= maxHostLength:
		case 'a' <= b && b <= 'z', 'A' <= b && b <= 'Z', '0' <= b && b <= '9', b == '_', i > 0 && (b == '.' || b == '-'):
			host.WriteByte(b)
		default:
			fmt.Fprintf(&host, "%%%02X", b)
		}
	}
	return fmt.Sprintf("%s-pid%d.log", host.String(), id.PID)
}

func (f *folder) has(id event.ProcessID) bool { return f.logs[fileName(id)] != nil }

// logOf returns nil for a process that finds the table full.
func (f *folder) logOf(id event.ProcessID) *log {
	if f.latest != nil && f.latestID == id {
		return f.latest
	}
	name := fileName(id)
	l := f.logs[name]
	if l == nil && len(f.logs) < maxLogs {
		l = new(log)
		f.logs[name] = l
	}
	f.latest, f.latestID = l, id
	return l
}

func (f *folder) append(l *log, line []byte) {
	f.buffered -= cap(l.pending)
	l.pending = append(l.pending, line...)
	f.buffered += cap(l.pending)
	if len(l.pending) >= flushSize {
		f.flush(l)
	}
	if f.buffered >= bufferBudget {
		for _, l := range f.logs {
			f.flush(l)
			l.pending = nil
		}
		f.buffered = 0
	}
}

func (f *folder) flush(l *log) {
	if len(l.pending) == 0 {
		return
	}
	if l.file == nil && f.open < maxOpen {
		l.file = f.newFile()
		f.open++
	}
	if l.file != nil {
		f.write(l.file, l.pending)
	} else {
		f.share(l)
	}
	l.pending = l.pending[:0]
}

func (f *folder) share(l *log) {
	if f.shared == nil {
		f.shared = f.newFile()
	}
	header, err := binary.Append(nil, binary.LittleEndian, l.last)
	f.fail(err)
	f.write(f.shared, header)
	f.write(f.shared, l.pending)
	l.last = block{f.sharedSize + blockHeader, int64(len(l.pending))}
	f.sharedSize = l.last.Offset + l.last.Size
}

// unshare copies a log's blocks to its own file.
func (f *folder) unshare(l *log) {
	var blocks []block
	for b := l.last; b.Size > 0 && f.err == nil; {
		blocks = append(blocks, b)
		f.fail(binary.Read(io.NewSectionReader(f.shared, b.Offset-blockHeader, blockHeader), binary.LittleEndian, &b))
	}
	for _, b := range slices.Backward(blocks) {
		if f.err == nil {
			_, err := io.CopyN(l.file, io.NewSectionReader(f.shared, b.Offset, b.Size), b.Size)
			f.fail(err)
		}
	}
}

func (f *folder) commit() {
	for _, name := range slices.Sorted(maps.Keys(f.logs)) {
		l := f.logs[name]
		if l.file == nil {
			l.file = f.newFile()
			f.unshare(l)
		}
		if f.write(l.file, l.pending); f.err == nil {
			f.fail(l.file.CommitAs(name))
		}
	}
	if f.shared != nil {
		f.shared.Abort()
	}
}

func (f *folder) newFile() File {
	if f.err != nil {
		return nil
	}
	file, err := f.create()
	if f.fail(err); err != nil {
		return nil
	}
	return file
}

func (f *folder) write(file File, b []byte) {
	if f.err == nil {
		_, err := file.Write(b)
		f.fail(err)
	}
}

func (f *folder) fail(err error) {
	if f.err == nil && err != nil {
		f.err = fmt.Errorf("write Inspector's logs: %w", err)
	}
}
