//go:build !linux

package main

func (a *app) hang(hangRequest) error { return errNeedsLinux }
