package text

import (
	"slices"
	"strings"
)

// Join joins the parts that are not empty.
func Join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(s string) bool { return s == "" }), separator)
}

// Sentence ends s with a full stop, unless it is empty.
func Sentence(s string) string {
	if s == "" || strings.HasSuffix(s, ".") {
		return s
	}
	return s + "."
}

// Capitalized is for gtrace's own words, which are ASCII.
func Capitalized(s string) string {
	if s == "" {
		return s
	}
	return strings.ToUpper(s[:1]) + s[1:]
}

// WithCure makes sentences of a message and its cure, which may be empty.
func WithCure(message, cure string) string {
	if cure != "" {
		cure = "Cure: " + cure
	}
	return Join(" ", Sentence(message), Sentence(cure))
}
