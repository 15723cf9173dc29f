//go:build !linux

package main

func (a *app) watch(watchRequest) error { return errNeedsLinux }
