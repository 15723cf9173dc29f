//go:build linux

package cpython

import (
	"fmt"
	"regexp"
	"strconv"
)

type version struct {
	major, minor int
	text         string
	// settled is false for an alpha or a beta, whose structures may still change.
	settled bool
}

// unpackVersion reads a PY_VERSION_HEX.
func unpackVersion(hex uint64) version {
	v := version{major: int(hex >> 24 & 0xff), minor: int(hex >> 16 & 0xff)}
	v.text = fmt.Sprintf("%d.%d.%d", v.major, v.minor, hex>>8&0xff)
	level := hex >> 4 & 0xf
	if suffix, early := map[uint64]string{0xa: "a", 0xb: "b", 0xc: "rc"}[level]; early {
		v.text += fmt.Sprint(suffix, hex&0xf)
	}
	v.settled = level >= 0xc
	return v
}

// banner matches sys.version, which Py_GetVersion formats into a static buffer during start-up.
var banner = regexp.MustCompile(`(3\.(\d{1,2})\.\d{1,2}(?:(a|b|rc)\d+)?\+?) [^\x00]{1,200}\[(?:GCC|Clang)`)

// findBanner gives the version before 3.11, which has no Py_Version. It searches from the end, where
// the variables that start as zeros are.
func findBanner(m memory, stretches [][2]uint64) (version, bool) {
	const piece, overlap, searched = 64 << 10, 256, 16 << 20
	budget := searched / piece
	for _, stretch := range stretches {
		for end := stretch[1]; end > stretch[0] && budget > 0; budget-- {
			start := end - min(piece, end-stretch[0])
			if found := banner.FindSubmatch(m.upTo(start, int(min(stretch[1], end+overlap)-start))); found != nil {
				minor, _ := strconv.Atoi(string(found[2]))
				level := string(found[3])
				return version{major: 3, minor: minor, text: string(found[1]), settled: level != "a" && level != "b"}, true
			}
			end = start
		}
	}
	return version{}, false
}
