package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"
)

var errInterrupted = errors.New("interrupted")

// interrupts returns a context that the first Ctrl-C or SIGTERM ends, and one that a second ends.
func interrupts() (first, second context.Context) {
	// Wrappers such as timeout send one signal twice: to the process, and to its group.
	const echo = 500 * time.Millisecond
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	// A closed pipe is then an error from Write, after which the other outputs are still completed.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	first, endFirst := context.WithCancelCause(context.Background())
	second, endSecond := context.WithCancelCause(context.Background())
	go func() {
		<-signals
		endFirst(errInterrupted)
		for began := time.Now(); time.Since(began) < echo; {
			<-signals
		}
		endSecond(errInterrupted)
		signal.Reset()
	}()
	return first, second
}
