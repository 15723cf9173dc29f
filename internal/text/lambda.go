package text

import (
	"regexp"
	"strings"
)

var (
	// lambdaWrapper starts the type that nvcc puts around a lambda which runs on the device.
	lambdaWrapper = regexp.MustCompile(`__nv_h?dl_wrapper_t<`)
	// lambdaOwner is the function in which the lambda stands. Where wrappers nest, the first is the
	// operation's, and the later ones are of the code that launches it.
	lambdaOwner  = regexp.MustCompile(`, &\(?(?:(?:\w+|\(anonymous namespace\))::)*(\w+)`)
	lambdaNumber = regexp.MustCompile(`, (\d+)u>`)
)

// WithoutWrappers replaces each of nvcc's lambda wrappers in a kernel's name by the lambda's function
// and its number there, as in "mse_kernel_cuda#2". Most of PyTorch's kernels differ only in that,
// some hundred characters into their names.
func WithoutWrappers(name string) string {
	var out strings.Builder
	for strings.Contains(name, "__nv_") {
		at := lambdaWrapper.FindStringIndex(name)
		if at == nil {
			break
		}
		end := at[1] + closingBracket(name[at[1]:])
		owner := lambdaOwner.FindStringSubmatchIndex(name[at[0]:end])
		if end == len(name) || owner == nil {
			break
		}
		wrapper := name[at[0]:end]
		out.WriteString(name[:at[0]] + wrapper[owner[2]:owner[3]])
		if number := lambdaNumber.FindStringSubmatch(wrapper[owner[3]:]); number != nil {
			out.WriteString("#" + number[1])
		}
		name = name[end+1:]
	}
	if out.Len() == 0 {
		return name
	}
	return out.String() + name
}

// closingBracket returns the index of the > that ends template arguments, or len(s).
func closingBracket(s string) int {
	depth := 1
	for i := range len(s) {
		switch s[i] {
		case '<':
			depth++
		case '>':
			depth--
		}
		if depth == 0 {
			return i
		}
	}
	return len(s)
}
