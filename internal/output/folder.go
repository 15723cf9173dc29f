package output

import (
	"fmt"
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

// A timelineFolder is the destination of xpu_timer's files. Its reader takes all the timelines of a
// folder for one job's, so those of another trace must not be there.
type timelineFolder struct {
	*outfile.Folder
	// made counts the files that are this trace's, and foreign the others at its end.
	made, foreign int
}

func openTimelineFolder(path string) (*timelineFolder, error) {
	folder, err := outfile.OpenFolder(path)
	if err != nil {
		return nil, err
	}
	f := &timelineFolder{Folder: folder}
	names, err := f.timelines()
	if err == nil && len(names) > 0 {
		err = fmt.Errorf("cannot write %s: it holds timelines already, such as %s, and xpu_timer's reader would mix them up: remove them, or choose another folder",
			path, text.Terminal(names[0]))
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *timelineFolder) timelines() ([]string, error) {
	names, err := f.Names()
	return slices.DeleteFunc(names, func(name string) bool {
		return !strings.HasSuffix(strings.TrimSuffix(name, ".meta"), "timeline")
	}), err
}

func (f *timelineFolder) create() (export.File, error) {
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

func (*timelineFolder) IsStream() bool { return false }

func (f *timelineFolder) Commit() error {
	defer f.Close()
	names, err := f.timelines()
	f.foreign = len(names) - f.made
	return err
}

func (f *timelineFolder) Abort() { f.Close() }

func (f *timelineFolder) Remarks() []string {
	if f.foreign <= 0 {
		return nil
	}
	return []string{"something else has put " + text.Plural(uint64(f.foreign), "timeline file") + " there meanwhile, which the reader will take for this trace's"}
}
