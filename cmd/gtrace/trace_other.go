//go:build !linux

package main

import (
	"errors"
	"io"
)

var errNeedsLinux = errors.New("tracing needs Linux: record there, and bring the capture here")

func (a *app) trace(traceRequest) error { return errNeedsLinux }

func check(io.Writer, []int, string) error { return errNeedsLinux }
