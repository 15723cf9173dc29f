//go:build !linux

package main

func (a *app) gpus(gpusRequest) error { return errNeedsLinux }
