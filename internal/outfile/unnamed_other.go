//go:build !linux

package outfile

import (
	"errors"
	"os"
)

func createUnnamed(int, uint32) (int, error) { return -1, errors.ErrUnsupported }

func linkUnnamed(*os.File, int, string) error { return errors.ErrUnsupported }
