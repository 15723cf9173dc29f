package testbed

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sys/unix"
)

// Root returns the top folder of the checkout.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	dir := filepath.Dir(file)
	if !filepath.IsAbs(file) { // built with -trimpath
		dir, _ = os.Getwd()
	}
	for parent := dir; parent != filepath.Dir(parent); parent = filepath.Dir(parent) {
		if exists(filepath.Join(parent, "go.mod")) {
			return parent
		}
	}
	return dir
}

func cacheDir() (string, error) {
	if dir := os.Getenv("GTRACE_CACHE"); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find a cache folder: %w; set GTRACE_CACHE", err)
	}
	return filepath.Join(dir, "gtrace"), nil
}

// Cached returns the cache's folder for name and key, after fill has succeeded on it once.
// Concurrent callers wait for each other, and what an interrupted fill left is removed first.
func Cached(name, key string, fill func(dir string) error) (string, error) {
	cache, err := cacheDir()
	if err != nil {
		return "", err
	}
	digest := sha256.Sum256([]byte(key))
	dir := filepath.Join(cache, fmt.Sprintf("%s-%x", name, digest[:6]))
	complete := filepath.Join(dir, ".complete")
	if exists(complete) {
		return dir, nil
	}
	err = locked(dir+".lock", func() error {
		if exists(complete) {
			return nil
		}
		if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o755)); err != nil {
			return err
		}
		if err := fill(dir); err != nil {
			return err
		}
		return os.WriteFile(complete, nil, 0o644)
	})
	if err != nil {
		return "", err
	}
	return dir, nil
}

// locked runs work while it holds an exclusive lock on the file at path.
func locked(path string, work func() error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	lock, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY, 0o644)
	if err != nil {
		return err
	}
	defer lock.Close()
	for {
		switch err := unix.Flock(int(lock.Fd()), unix.LOCK_EX); {
		case err == nil:
			return work()
		case !errors.Is(err, unix.EINTR):
			return fmt.Errorf("lock %s: %w", path, err)
		}
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
