package main

import (
	"errors"
	"net"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/gtrace/gtrace/internal/input"
)

// A watchRequest is the command line of watch.
type watchRequest struct {
	pids                 pids
	all, inject          bool
	duration             duration
	keep, stall, window  period
	keepBytes, dumpLimit capacity
	dumps, textfile      string
	listen               address
	maxOverhead          overhead
	stacks               stacks
	buffer               size
	counters             interval
}

func (a *app) watchCommand() *cobra.Command {
	request := watchRequest{
		keep: period{Duration: time.Minute}, stall: period{Duration: 5 * time.Minute, mayBeNone: true}, window: period{Duration: 10 * time.Second},
		keepBytes: 128 << 20, dumpLimit: 2 << 30, listen: "127.0.0.1:9747", maxOverhead: 0.01,
	}
	command := &cobra.Command{
		Use:   "watch (-p PID | --all)",
		Short: "Serve metrics, and dump the last minute when a job stalls",
		Long: "watch follows GPU jobs for as long as it runs, and serves Prometheus metrics. It keeps the latest of its trace\n" +
			"in memory, and writes that with a hang snapshot on a stall, on SIGUSR1, or on POST /dump.",
		Example: "  sudo gtrace watch --all --dumps /var/lib/gtrace\n" +
			"  sudo gtrace watch -p \"$(pgrep -o torchrun)\" --stall 60 --listen none --textfile gtrace.prom",
		Args:              cobra.ArbitraryArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, arguments []string) error {
			if err := request.pids.addStray(command, arguments); err != nil {
				return err
			}
			switch {
			case request.all == (request.pids != nil):
				return usagef("say what to watch: either -p PID or --all")
			case request.dumps == "":
				return usagef("--dumps is empty: name a folder")
			case command.Flags().Changed("textfile") && !strings.HasSuffix(request.textfile, ".prom"):
				return usagef("node_exporter reads only files that end in .prom: give --textfile such a name")
			}
			return a.watch(request)
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.VarP(&request.pids, "pid", "p", "watch these processes and their descendants, present and future")
	flags.BoolVar(&request.all, "all", false, "watch every GPU process on this machine, present and future")
	flags.Var(&request.keep, "keep", "how much a dump holds; a bare number is seconds (default 60s)")
	flags.Var(&request.keepBytes, "keep-bytes", "the most memory for that, compressed (default 128M)")
	flags.Var(&request.stall, "stall", "dump when a rank has made no progress for this long, or none (default 5m)")
	flags.StringVar(&request.dumps, "dumps", "gtrace-dumps", "write each dump as a folder in `DIR`")
	flags.Var(&request.dumpLimit, "dump-limit", "remove this host's oldest dumps to stay within this (default 2G)")
	flags.Var(&request.listen, "listen", "serve /metrics, /healthz and /dump here, or none (default 127.0.0.1:9747)")
	flags.StringVar(&request.textfile, "textfile", "", "also write the metrics to `FILE.prom`, once a window")
	flags.Var(&request.window, "window", "the time over which rates, extremes and the straggler are taken (default 10s)")
	addOverheadFlag(command, &request.maxOverhead)
	addCountersFlag(command, &request.counters)
	flags.VarP(&request.duration, "duration", "d", "stop after this long")
	flags.Var(&request.stacks, "stacks", "python: record stacks, garbage collections and DataLoader waits; none: skip them (default python)")
	flags.BoolVar(&request.inject, "inject", false,
		"put the agent into each job, for times from an NVIDIA GPU's own clock; the job is briefly held with ptrace")
	flags.Var(&request.buffer, "buffer", "size of the ring buffer; raise it if records are lost (default 64M)")
	a.addSysfsFlag(command)
	noCompletions(command, "pid", "keep", "keep-bytes", "stall", "dump-limit", "listen", "window", "duration", "stacks", "buffer")
	return command
}

// period is a flag that takes a second or more, since a capture comes in quarters of one.
type period struct {
	time.Duration
	mayBeNone bool
}

func (p *period) Set(flag string) (err error) {
	if p.mayBeNone && strings.EqualFold(flag, "none") {
		p.Duration = 0
	} else if p.Duration, err = input.ParseDuration(flag); err != nil || p.Duration < time.Second {
		return errors.New("write a second or more, such as 30, 90s or 5m")
	}
	return nil
}

func (p *period) String() string { return "" }
func (p *period) Type() string   { return "DURATION" }

// capacity is a size that may be that of a disk.
type capacity int64

func (c *capacity) Set(flag string) error {
	const smallest, largest = 64 << 10, 1 << 50
	digits := strings.TrimRightFunc(flag, func(c rune) bool { return !unicode.IsDigit(c) })
	unit := strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(strings.TrimSpace(flag[len(digits):])), "b"), "i")
	shift, known := map[string]int{"": 0, "k": 10, "m": 20, "g": 30, "t": 40}[unit]
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || !known || n < 0 || n > largest>>shift || n<<shift < smallest {
		return errors.New("write a size of 64K or more, such as 500M or 20G")
	}
	*c = capacity(n << shift)
	return nil
}

func (c *capacity) String() string { return "" }
func (c *capacity) Type() string   { return "SIZE" }

// address is a flag that takes HOST:PORT. It is empty for none.
type address string

func (a *address) Set(flag string) error {
	if strings.EqualFold(flag, "none") {
		*a = ""
		return nil
	}
	_, port, err := net.SplitHostPort(flag)
	if _, notNumber := strconv.ParseUint(port, 10, 16); err != nil || notNumber != nil {
		return errors.New("write 127.0.0.1:9747 for this machine, :9747 for every interface, or none")
	}
	*a = address(flag)
	return nil
}

func (a *address) String() string { return "" }
func (a *address) Type() string   { return "HOST:PORT" }
