package capture

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"
)

func write(t rapid.TB, segments [][]byte) []byte {
	var file bytes.Buffer
	w, err := NewWriter(&file)
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range segments {
		w.Append(s)
		if err := w.Cut(); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func read(t rapid.TB, file []byte) (segments [][]byte, damage []*DamageError) {
	r, err := NewReader(bytes.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	for {
		s, err := r.Next()
		switch d, damaged := errors.AsType[*DamageError](err); {
		case damaged:
			damage = append(damage, d)
		case errors.Is(err, io.EOF):
			return segments, damage
		case err != nil:
			t.Fatal(err)
		default:
			segments = append(segments, slices.Clone(s))
		}
	}
}

func sizeOf(t rapid.TB, segments [][]byte) int { return max(len(write(t, segments)), fileHeaderSize) }

var someSegments = rapid.SliceOfN(rapid.SliceOfN(rapid.Byte(), 1, 200), 1, 8)

func equal(a, b [][]byte) bool { return slices.EqualFunc(a, b, bytes.Equal) }

func TestSegmentsComeBackAsWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := someSegments.Draw(t, "segments")
		if got, damage := read(t, write(t, want)); !equal(got, want) || damage != nil {
			t.Fatalf("read %v with damage %v", got, damage)
		}
	})
}

func TestCutFileOpensUpToItsLastWholeSegment(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		segments := someSegments.Draw(t, "segments")
		whole := rapid.IntRange(0, len(segments)-1).Draw(t, "whole")
		size := rapid.IntRange(sizeOf(t, segments[:whole])+1, len(write(t, segments[:whole+1]))-1).Draw(t, "size")
		got, damage := read(t, write(t, segments)[:size])
		if !equal(got, segments[:whole]) || len(damage) != 1 || !damage[0].Cut {
			t.Fatalf("read %d segments with damage %v, want %d and a cut", len(got), damage, whole)
		}
	})
}

func TestFlippedBitCostsOneSegmentAndIsReported(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		segments := someSegments.Draw(t, "segments")
		hit := rapid.IntRange(0, len(segments)-1).Draw(t, "segment")
		start, end := sizeOf(t, segments[:hit]), len(write(t, segments[:hit+1]))
		file := write(t, segments)
		file[rapid.IntRange(start, end-1).Draw(t, "byte")] ^= 1 << rapid.IntRange(0, 7).Draw(t, "bit")

		got, damage := read(t, file)
		want := DamageError{Offset: int64(start), Size: int64(end - start)}
		if !equal(got, slices.Delete(segments, hit, hit+1)) || len(damage) != 1 || *damage[0] != want {
			t.Fatalf("read %d segments with damage %v, want %v", len(got), damage, &want)
		}
	})
}

func TestOtherFilesAreRefused(t *testing.T) {
	for _, file := range []string{"", "\x89gtrace", "some text that is long enough"} {
		if _, err := NewReader(strings.NewReader(file)); !errors.Is(err, ErrNotCapture) {
			t.Errorf("%q: %v", file, err)
		}
	}
	if _, err := NewReader(strings.NewReader(fileMagic + "\x02\x00\x00\x00")); err == nil || !strings.Contains(err.Error(), "newer gtrace") {
		t.Errorf("a later format: %v", err)
	}
}

type smallDisk struct{ room int }

func (d *smallDisk) Write(b []byte) (int, error) {
	if d.room -= len(b); d.room < 0 {
		return 0, syscall.ENOSPC
	}
	return len(b), nil
}

func TestFullDiskIsReported(t *testing.T) {
	w, err := NewWriter(&smallDisk{fileHeaderSize})
	if err != nil {
		t.Fatal(err)
	}
	w.Append([]byte("a record"))
	if err := w.Close(); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("Close() = %v", err)
	}
}
