//go:build linux

package pysample

import (
	"fmt"
	"time"

	"github.com/gtrace/gtrace/internal/record"
)

// coarse is the interval between looks beyond which the user is told.
const coarse = 50 * time.Millisecond

// An outlet is a recorder.Recorder.
type outlet interface {
	Post(kind record.Kind, handle uint32, fields record.Fields, tail []byte)
	Offer(kind record.Kind, handle uint32, fields record.Fields, tail []byte) bool
	Note(handle uint32, notes ...record.NoteInfo)
}

// A reporter writes one process's records.
type reporter struct {
	out    outlet
	handle uint32

	// lost counts the stretches since lostSince that there was no room for, and that are yet to be stated.
	lost      uint64
	lostSince int64
	// looks took a total of watched nanoseconds.
	looks, watched int64
}

// enter reports whether there was room.
func (r *reporter) enter(thread int, at int64, stack []byte) bool {
	if r.out.Offer(record.LoaderEnter, r.handle, change(thread, at), stack) {
		return true
	}
	if r.lost++; r.lost == 1 {
		r.lostSince = at
	}
	return false
}

// leave needs no room, since there is only one for each enter that had some.
func (r *reporter) leave(thread int, at int64) {
	r.out.Post(record.LoaderLeave, r.handle, change(thread, at), nil)
}

func change(thread int, at int64) record.Fields {
	return record.Fields{record.LoaderThread: uint64(thread), record.LoaderTime: uint64(at)}
}

func (r *reporter) looked(sinceLast int64) {
	r.looks++
	r.watched += sinceLast
}

func (r *reporter) loss() record.Fields {
	return record.Fields{record.LoaderCount: r.lost, record.LoaderTime: uint64(r.lostSince)}
}

// stateLoss does so once there is room again.
func (r *reporter) stateLoss() {
	if r.lost > 0 && r.out.Offer(record.LoaderLost, r.handle, r.loss(), nil) {
		r.lost = 0
	}
}

func (r *reporter) finish() {
	if r.lost > 0 {
		r.out.Post(record.LoaderLost, r.handle, r.loss(), nil)
	}
	if interval := time.Duration(r.watched / max(r.looks, 1)); interval > coarse {
		r.out.Note(r.handle, record.NoteInfo{
			Code: "dataloader_coarse",
			Message: fmt.Sprintf("the DataLoader was looked for only every %v, so shorter waits are missed or merged",
				interval.Round(10*time.Millisecond)),
			Cure: "trace fewer processes, or leave gtrace more of a core",
		})
	}
}
