package output

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gtrace/gtrace/export"
	"github.com/gtrace/gtrace/internal/outfile"
	"github.com/gtrace/gtrace/internal/text"
)

// A destination is a file or a folder.
type destination interface {
	IsStream() bool
	Commit() error
	Abort()
}

// A folderKind describes a format that is a folder of files.
type folderKind struct {
	// holds tells the format's files by their names.
	holds func(name string) bool
	// These are for messages.
	file, plural, perRank, reader string
}

var inspectorLog = regexp.MustCompile(`-pid\d+\.log$`)

var folderKinds = map[export.Format]folderKind{
	export.XPUTimer: {
		holds: func(name string) bool { return strings.HasSuffix(strings.TrimSuffix(name, ".meta"), "timeline") },
		file:  "timeline file", plural: "timelines", perRank: "two files", reader: "xpu_timer's reader",
	},
	export.Inspector: {
		holds: inspectorLog.MatchString,
		file:  "log", plural: "logs", perRank: "a file", reader: "Inspector's scripts",
	},
}

// A jobFolder is the destination of such a format. Its reader takes all the files of a folder for one
// job's, so those of another trace must not be there.
type jobFolder struct {
	*outfile.Folder
	kind folderKind
	// made counts the files that are this trace's, and foreign the others at its end.
	made, foreign int
}

func openJobFolder(path string, kind folderKind) (*jobFolder, error) {
	folder, err := outfile.OpenFolder(path)
	if err != nil {
		return nil, err
	}
	f := &jobFolder{Folder: folder, kind: kind}
	names, err := f.files()
	if err == nil && len(names) > 0 {
		err = fmt.Errorf("cannot write %s: it holds %s already, such as %s, and %s would mix them up: remove them, or choose another folder",
			path, kind.plural, text.Terminal(names[0]), kind.reader)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *jobFolder) files() ([]string, error) {
	names, err := f.Names()
	return slices.DeleteFunc(names, func(name string) bool { return !f.kind.holds(name) }), err
}

func (f *jobFolder) newWriter(format export.Format) export.Writer {
	if format == export.Inspector {
		return export.NewInspectorWriter(f.create)
	}
	return export.NewXPUTimerWriter(func() (export.File, error) { return f.create() })
}

func (f *jobFolder) create() (export.ReadableFile, error) {
	member, err := f.Create()
	if err != nil {
		return nil, err
	}
	return countedFile{member, &f.made}, nil
}

type countedFile struct {
	*outfile.Member
	committed *int
}

func (f countedFile) CommitAs(name string) error {
	*f.committed++
	return f.Member.CommitAs(name)
}

func (*jobFolder) IsStream() bool { return false }

func (f *jobFolder) Commit() error {
	defer f.Close()
	names, err := f.files()
	f.foreign = len(names) - f.made
	return err
}

func (f *jobFolder) Abort() { f.Close() }

func (f *jobFolder) Remarks() []string {
	if f.foreign <= 0 {
		return nil
	}
	return []string{"something else has put " + text.Plural(uint64(f.foreign), f.kind.file) + " there meanwhile, which the reader will take for this trace's"}
}
