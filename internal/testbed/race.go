package testbed

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
)

// Race says that the tests run under the race detector, which makes a program larger and slower.
var Race = func() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}()

const raceFolder = "races"

// logRaces sends the reports of all later children to files, since a test may kill gtrace, or expect it to
// fail. One that is started with an environment of its own reports on standard error, and ends with status 66.
func logRaces(dir string) error {
	folder := filepath.Join(dir, raceFolder)
	return errors.Join(os.MkdirAll(folder, 0o755), os.Chmod(folder, os.ModeSticky|0o777),
		os.Setenv("GORACE", "atexit_sleep_ms=0 log_path="+filepath.Join(folder, "report")))
}

// CheckRaces returns the reports of the binary that BuildGtrace built into a folder.
func CheckRaces(dir string) error {
	paths, err := filepath.Glob(filepath.Join(dir, raceFolder, "report.*"))
	for _, path := range paths {
		report, readErr := os.ReadFile(path)
		err = errors.Join(err, readErr, fmt.Errorf("gtrace has a data race:\n%s", report))
	}
	return err
}
