//go:build !linux

package main

func (a *app) top(traceRequest) error { return errNeedsLinux }
