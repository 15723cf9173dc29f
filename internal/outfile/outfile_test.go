package outfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gtrace/gtrace/internal/testbed"
)

const sudoUser, stranger = 4321, 4322

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// inNewFolder moves the test into a folder that holds the file "old".
func inNewFolder(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("old", []byte("old"), 0o600))
}

func underSudo(t *testing.T) {
	t.Helper()
	testbed.RequireRoot(t)
	t.Setenv("SUDO_UID", fmt.Sprint(sudoUser))
	t.Setenv("SUDO_GID", fmt.Sprint(sudoUser))
}

func start(t *testing.T, path string) *File {
	t.Helper()
	f, err := Create(path)
	must(t, err)
	t.Cleanup(f.Abort)
	_, err = io.WriteString(f, "new")
	must(t, err)
	return f
}

func wantContent(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s holds %q, want %q: %v", path, got, want, err)
	}
}

func wantOnlyOld(t *testing.T) {
	t.Helper()
	if entries, err := os.ReadDir("."); err != nil || len(entries) != 1 {
		t.Errorf("the folder holds %v: %v", entries, err)
	}
}

func wantRefusal(t *testing.T, path, want string) {
	t.Helper()
	if _, err := Create(path); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("Create(%q) = %v, want %q", path, err, want)
	}
}

func TestExistingFileChangesOnlyAtCommit(t *testing.T) {
	inNewFolder(t)
	start(t, "old").Abort()
	f := start(t, "old")
	wantContent(t, "old", "old")
	must(t, f.Commit())
	f.Abort()
	wantContent(t, "old", "new")
	wantOnlyOld(t)
	if info, err := os.Stat("old"); err != nil || info.Mode() != 0o600 {
		t.Errorf("a private file did not stay private: %v, %v", info, err)
	}
}

func TestCommitAfterAbortFails(t *testing.T) {
	inNewFolder(t)
	f := start(t, "old")
	f.Abort()
	if f.Commit() == nil {
		t.Error("Commit succeeded")
	}
	wantContent(t, "old", "old")
}

func TestPublishedFileGrowsInPlaceAndSurvivesAbort(t *testing.T) {
	inNewFolder(t)
	f := start(t, "old")
	must(t, f.Publish())
	_, err := io.WriteString(f, "er")
	must(t, err)
	if got, err := io.ReadAll(io.NewSectionReader(f, 0, 100)); err != nil || string(got) != "newer" {
		t.Errorf("read back %q: %v", got, err)
	}
	f.Abort()
	wantContent(t, "old", "newer")
}

func TestUnwritablePathFailsAtOnce(t *testing.T) {
	inNewFolder(t)
	must(t, os.Symlink("loop", "loop"), os.Mkdir("dir", 0o700))
	for path, want := range map[string]string{
		"": "empty", "missing/x": "does not exist", "dir": "is a folder", "dir/": "is a folder", ".": "is a folder",
		"old/x": "not a folder", "loop": "loop:", strings.Repeat("x", 300): "too long",
	} {
		wantRefusal(t, path, want)
	}
}

func TestOwnLinksAreFollowedAndKept(t *testing.T) {
	inNewFolder(t)
	dir, err := os.Getwd()
	must(t, err, os.MkdirAll("a/b", 0o700), os.Symlink(dir+"/a/b", "deep"), os.Symlink("../old", "a/link"))
	must(t, start(t, "deep/..//link").Commit())
	wantContent(t, "old", "new")
	_, err = os.Readlink("a/link")
	must(t, err)
}

func TestFolderSwappedAfterCreateDoesNotMoveTheFile(t *testing.T) {
	inNewFolder(t)
	must(t, os.Mkdir("dir", 0o700))
	f := start(t, "dir/old")
	must(t, os.Rename("dir", "moved"), os.Symlink(".", "dir"), f.Commit())
	wantContent(t, "old", "old")
	wantContent(t, "moved/old", "new")
}

func TestWhatAnotherUserPlantedIsRefused(t *testing.T) {
	underSudo(t)
	inNewFolder(t)
	for link, target := range map[string]string{"file": "old", "dir": ".", "dangling": "absent"} {
		must(t, os.Symlink(target, link), os.Lchown(link, stranger, stranger))
	}
	must(t, os.Symlink("dir/old", "own"), unix.Mkfifo("fifo", 0o666), os.Chown("fifo", stranger, stranger), os.Chmod(".", 0o777))
	for _, path := range []string{"file", "dir/old", "dangling", "own", "fifo"} {
		wantRefusal(t, path, "another user")
	}
	wantContent(t, "old", "old")
}

func TestFileBelongsToTheUserWhoRanSudo(t *testing.T) {
	underSudo(t)
	inNewFolder(t)
	must(t, os.Symlink("new", "link"), os.Lchown("link", sudoUser, sudoUser))
	var stat unix.Stat_t
	must(t, start(t, "link").Commit(), unix.Lstat("new", &stat))
	if stat.Uid != sudoUser || stat.Gid != sudoUser {
		t.Errorf("it belongs to %d:%d", stat.Uid, stat.Gid)
	}
}

func TestFIFOIsWrittenToAndKept(t *testing.T) {
	inNewFolder(t)
	must(t, unix.Mkfifo("fifo", 0o600))
	reader, err := os.OpenFile("fifo", os.O_RDONLY|unix.O_NONBLOCK, 0)
	must(t, err)
	defer reader.Close()
	f := start(t, "fifo")
	must(t, f.Commit())
	if got, err := io.ReadAll(reader); err != nil || string(got) != "new" || !f.IsStream() {
		t.Errorf("read %q: %v", got, err)
	}
}

func TestDescriptorsAreWrittenToAndLeftOpen(t *testing.T) {
	reader, writer, err := os.Pipe()
	must(t, err)
	defer reader.Close()
	paths := []string{"-", "/dev/stdout"}
	if runtime.GOOS == "linux" {
		paths = append(paths, fmt.Sprint("/dev/fd/", writer.Fd()))
	}
	stdout := os.Stdout
	os.Stdout = writer
	defer func() { os.Stdout = stdout }()
	for _, path := range paths {
		must(t, start(t, path).Commit())
	}
	must(t, writer.Close())
	if got, err := io.ReadAll(reader); err != nil || string(got) != strings.Repeat("new", len(paths)) {
		t.Errorf("read %q: %v", got, err)
	}
}

func TestFailedWriteIsExplainedAndNeverCommitted(t *testing.T) {
	inNewFolder(t)
	f := start(t, "old")
	var limit unix.Rlimit
	must(t, unix.Getrlimit(unix.RLIMIT_FSIZE, &limit))
	must(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 8, Max: limit.Max}))
	_, err := f.Write(make([]byte, 16))
	must(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &limit))
	if !errors.Is(err, unix.EFBIG) || !errors.Is(f.Commit(), unix.EFBIG) {
		t.Errorf("Write = %v", err)
	}
	wantContent(t, "old", "old")
	wantOnlyOld(t)

	full := explain("x", &os.PathError{Op: "write", Path: "x", Err: unix.ENOSPC})
	if !strings.HasPrefix(full.Error(), "cannot write x: the disk is full: free") {
		t.Error(full)
	}
}

func TestScratchHasNoName(t *testing.T) {
	inNewFolder(t)
	f, err := Scratch(".")
	must(t, err)
	_, err = f.WriteString("new")
	wantOnlyOld(t)
	must(t, err, f.Close())
}
