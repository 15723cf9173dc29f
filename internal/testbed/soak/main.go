//go:build linux

// Soak runs one gtrace watch for many events, while jobs start, end and are killed, and other gtraces
// are killed beside it. It fails if the watch grows, a job's result changes, a file does not open, or
// something is left in the kernel. It needs root.
package main

import (
	"flag"
	"log"
	"os"
	"path/filepath"
)

func main() {
	log.SetFlags(0)
	var o options
	flag.StringVar(&o.gtrace, "gtrace", "./gtrace", "the gtrace `program` to soak")
	flag.Uint64Var(&o.seed, "seed", 1, "chooses the jobs, their fates and the moments of the kills")
	flag.Int64Var(&o.events, "events", 30_000_000, "how many events the watch must count")
	flag.IntVar(&o.rounds, "rounds", 20, "how often the watch is measured; memory and threads are judged from 8 on")
	flag.Parse()
	if o.events < 1 || o.rounds < 2 || flag.NArg() > 0 {
		log.Fatal("give at least 1 event and 2 rounds, and no other argument")
	}
	if os.Geteuid() != 0 {
		log.Fatal("the soak needs root: run sudo -E make soak")
	}
	var err error
	if o.gtrace, err = filepath.Abs(o.gtrace); err != nil {
		log.Fatal(err)
	}
	if o.dir, err = os.MkdirTemp("", "gtrace-soak-"); err != nil {
		log.Fatal(err)
	}
	if err := run(o, os.Stdout); err != nil {
		log.Fatalf("FAILED with -seed %d, and its files are in %s:\n%v", o.seed, o.dir, err)
	}
	if err := os.RemoveAll(o.dir); err != nil {
		log.Fatal(err)
	}
}
