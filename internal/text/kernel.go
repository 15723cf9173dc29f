package text

import "strings"

// ShortKernel returns a demangled C++ name without its return type and parameters. Template
// arguments stay, without their namespaces, since they are often all that tells kernels apart.
func ShortKernel(name string) string {
	short := strings.ReplaceAll(WithoutWrappers(name), "(anonymous namespace)::", "")
	short = withoutParameters(strings.TrimPrefix(short, "void "))
	if function, arguments, ok := strings.Cut(short, "<"); ok {
		short = function + "<" + withoutNamespaces(arguments)
	}
	if short == "" {
		return name
	}
	return short
}

func withoutParameters(s string) string {
	if !strings.HasSuffix(s, ")") {
		return s
	}
	depth := 0
	for i := len(s) - 1; i > 0; i-- {
		switch s[i] {
		case ')':
			depth++
		case '(':
			depth--
		}
		if depth == 0 {
			// After a space it is a remark, such as a Python frame's place.
			if s[i-1] == ' ' {
				return s
			}
			return s[:i]
		}
	}
	return s
}

func withoutNamespaces(s string) string {
	var out strings.Builder
	for {
		before, after, ok := strings.Cut(s, "::")
		if !ok {
			return out.String() + s
		}
		kept := strings.TrimRightFunc(before, inIdentifier)
		out.WriteString(kept)
		if kept == before {
			out.WriteString("::")
		}
		s = after
	}
}

func inIdentifier(r rune) bool {
	return r == '_' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
}
