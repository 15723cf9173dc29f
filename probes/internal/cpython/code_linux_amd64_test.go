package cpython

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed/python"
)

// A toldCode is a code object as its interpreter describes it. Offsets are in bytes.
type toldCode struct {
	Address        uint64
	Function, File string
	// Resume is where the frame's set-up ends.
	Resume int
	// Ranges are a start, an end and a line.
	Ranges [][3]int
}

func tell(t *testing.T, job *python.Job, command string) (codes []toldCode) {
	t.Helper()
	for _, line := range job.Run(command) {
		var code toldCode
		must(t, json.Unmarshal([]byte(line), &code))
		codes = append(codes, code)
	}
	return codes
}

func (i *Interpreter) frameAt(code toldCode, offset int) RawFrame {
	switch i.Minor {
	case 9:
		return RawFrame{code.Address, uint64(offset)}
	case 10:
		return RawFrame{code.Address, uint64(offset / codeUnit)}
	}
	return RawFrame{code.Address, code.Address + uint64(i.at.bytecode+offset)}
}

func TestLinesEqualTheInterpretersOwnOnEveryPython(t *testing.T) {
	python.EachVersion(t, func(t *testing.T, build python.Build) {
		job := python.Start(t, build, "code_objects.py")
		i := openProcess(t, job.PID())
		codes := tell(t, job, "library 4")
		if len(codes) < 1000 {
			t.Fatalf("only %d code objects", len(codes))
		}
		for _, code := range codes {
			for _, r := range code.Ranges {
				for _, offset := range []int{r[0], r[1] - codeUnit} {
					want := Frame{Function: code.Function, File: code.File, Line: r[2]}
					if offset < code.Resume {
						want = Frame{Hidden: true}
					}
					if got, ok := i.Describe(i.frameAt(code, offset)); !ok || got != want {
						t.Fatalf("at %d of %s: %#v, %v; want %#v", offset, code.Function, got, ok, want)
					}
				}
			}
			end := code.Ranges[len(code.Ranges)-1][1]
			if got, ok := i.Describe(i.frameAt(code, end)); ok {
				t.Fatalf("past the end of %s: %#v", code.Function, got)
			}
		}
	})
}

func TestIdentityChangesWithTheCodeAtAnAddressOnEveryPython(t *testing.T) {
	python.EachVersion(t, func(t *testing.T, build python.Build) {
		job := python.Start(t, build, "code_objects.py")
		i := openProcess(t, job.PID())
		const made = 20
		var code toldCode
		addresses, identities := map[uint64]bool{}, map[uint64]bool{}
		for number := range made {
			code = tell(t, job, fmt.Sprint("replace ", number))[0]
			id, ok := i.Identity(code.Address)
			if again, _ := i.Identity(code.Address); !ok || again != id {
				t.Fatalf("identity %d, %v, and then %d", id, ok, again)
			}
			frame, _ := i.Describe(i.frameAt(code, code.Resume))
			if frame.Function != code.Function || frame.File != code.File {
				t.Fatalf("%s of %s is described as %#v", code.Function, code.File, frame)
			}
			addresses[code.Address], identities[id] = true, true
		}
		if len(addresses) == made || len(identities) != made {
			t.Errorf("%d code objects had %d addresses and %d identities", made, len(addresses), len(identities))
		}

		job.Run("free")
		if _, ok := i.Identity(code.Address); ok {
			t.Error("a freed code object has an identity")
		}
		if frame, ok := i.Describe(i.frameAt(code, 0)); ok {
			t.Errorf("a freed code object is described as %#v", frame)
		}
	})
}

func TestLongNameIsCutAndSaysSo(t *testing.T) {
	job := python.Start(t, python.Get(t, python.Default), "code_objects.py")
	i := openProcess(t, job.PID())
	frame, _ := i.Describe(i.frameAt(tell(t, job, "long_name 100000")[0], 0))
	if frame.Function != strings.Repeat("語", maxText)+"…" {
		t.Errorf("the name has %d bytes: %.30s", len(frame.Function), frame.Function)
	}
}
