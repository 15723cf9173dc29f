package text

import (
	"cmp"
	"path"
	"strconv"
	"strings"
)

// A Frame is one entry of an event's stack, taken apart. Only a Python frame has a Line.
type Frame struct {
	Function, File string
	Line           int64
	Python         bool
}

// ParseFrame reads "function (file:line)" and "function (file)". Anything else is all Function.
func ParseFrame(s string) Frame {
	body, closed := strings.CutSuffix(s, ")")
	first := strings.Index(body, " (")
	if !closed || first <= 0 {
		return Frame{Function: s}
	}
	// A Python function's name has no bracket, but its path may. With C++ it is the other way round.
	if colon := strings.LastIndexByte(body, ':'); colon > first {
		if line, err := strconv.ParseUint(body[colon+1:], 10, 32); err == nil {
			return Frame{body[:first], body[first+2 : colon], int64(line), true}
		}
	}
	last := strings.LastIndex(body, " (")
	return Frame{Function: body[:last], File: body[last+2:]}
}

// UserFrame returns the innermost Python frame outside installed packages and the standard library.
// For a job that is itself installed, it returns the innermost outside PyTorch and the standard
// library. Failing that it returns the innermost Python frame, then the native caller, and then "".
func UserFrame(stack []string) string {
	var installed, python, native string
	for _, s := range stack {
		switch f := ParseFrame(s); {
		case f.Python && !isLibrary(f.File):
			if _, ok := inPackages(f.File); !ok && !isLauncher(f) {
				return s
			}
			installed = cmp.Or(installed, s)
		case f.Python && python == "":
			python = s
		case native == "" && !isMarker(s):
			native = s
		}
	}
	return cmp.Or(installed, python, native)
}

// isLauncher reports whether a frame only starts a job: an installed command's script, or python -c.
func isLauncher(f Frame) bool {
	isCommand := strings.HasSuffix(path.Dir(f.File), "/bin") && path.Ext(f.File) == ""
	return f.File == "<string>" || isCommand && f.Function == "<module>"
}

// isMarker reports whether a frame is a remark, such as "(truncated)".
func isMarker(frame string) bool {
	return strings.HasPrefix(frame, "(") && strings.IndexByte(frame, ')') == len(frame)-1
}

func isLibrary(file string) bool {
	if path, ok := inPackages(file); ok {
		return strings.HasPrefix(path, "torch/")
	}
	return strings.HasPrefix(file, "<frozen ") || strings.Contains(file, "/lib/python3.") || strings.Contains(file, "/lib64/python3.")
}

// inPackages returns the path of an installed package's file from the package on.
func inPackages(file string) (path string, ok bool) {
	for _, packages := range [...]string{"/site-packages/", "/dist-packages/"} {
		if i := strings.LastIndex(file, packages); i >= 0 {
			return file[i+len(packages):], true
		}
	}
	return "", false
}

// WithoutEnvironment shortens the frame of an installed package to "forward (…/torch/nn/linear.py:134)".
func WithoutEnvironment(s string) string {
	f := ParseFrame(s)
	if path, ok := inPackages(f.File); ok && f.Python {
		return f.Function + " (…/" + path + ":" + strconv.FormatInt(f.Line, 10) + ")"
	}
	return s
}

// ShortFrame returns a Python frame as "models/gpt.py:42 in forward", with the place first since
// tables cut at the end. Other frames lose their parameters.
func ShortFrame(s string) string {
	f := ParseFrame(s)
	switch {
	case f.Python:
		return lastTwo(f.File) + ":" + strconv.FormatInt(f.Line, 10) + " in " + f.Function
	case f.File != "":
		return ShortKernel(f.Function) + " in " + f.File[strings.LastIndexByte(f.File, '/')+1:]
	default:
		return s
	}
}

// Place returns a Python frame as "gpt.py:42", and any other as "".
func Place(s string) string {
	f := ParseFrame(s)
	if !f.Python {
		return ""
	}
	return path.Base(f.File) + ":" + strconv.FormatInt(f.Line, 10)
}

func lastTwo(path string) string {
	folder := path[:max(strings.LastIndexByte(path, '/'), 0)]
	if i := strings.LastIndexByte(folder, '/'); i > 0 {
		return path[i+1:]
	}
	return path
}

// ValidFrames returns a copy of a stack with each frame made Valid.
func ValidFrames(stack []string) (frames []string) {
	for _, frame := range stack {
		frames = append(frames, Valid(frame))
	}
	return frames
}
