//go:build linux

package e2e

import (
	"bytes"
	"encoding/csv"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/gtrace/gtrace/internal/testbed"
)

// The name of a kernel and of a range in the CUDA workload, and its documented spellings.
const (
	hostileName       = "=1+2,\"quoted\"\x1b[31m\n\t\x01\xff\xc3(end"
	hostileNameInJSON = "=1+2,\"quoted\"\x1b[31m\n\t\x01" + `\xff\xc3(end`
	hostileNameAsText = `=1+2,"quoted"\x1b[31m\x0a\x09\x01\xff\xc3(end`
)

func nameInJSON(name string) string { return strings.ReplaceAll(name, hostileName, hostileNameInJSON) }

func expectPlainText(t *testing.T, what, text string) {
	t.Helper()
	if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && unicode.IsControl(r) }) {
		t.Errorf("%s holds control bytes or invalid UTF-8", what)
	}
}

func checkHostileNamesStayText(t *testing.T, j tracedJob) {
	uses := 0
	for _, r := range j.ranks {
		uses += len(thoseThat(r.truth.Calls, func(call testbed.Call) bool { return call.Name == hostileName }))
	}
	if got := len(j.events.where(func(e event) bool { return e.Name == hostileNameInJSON })); uses == 0 || got != uses {
		t.Errorf("the job used the name %d times, and JSON Lines has it %d times", uses, got)
	}
	jsonl, err := os.ReadFile(j.trace.path(eventsFile))
	must(t, err)
	expectPlainText(t, "JSON Lines", string(jsonl))

	table, err := os.ReadFile(j.export(t, "trace.csv"))
	must(t, err)
	expectPlainText(t, "CSV", strings.ReplaceAll(string(table), "\r\n", "\n"))
	rows, err := csv.NewReader(bytes.NewReader(table)).ReadAll()
	must(t, err)
	column := slices.Index(rows[0], "name")
	named := thoseThat(rows, func(row []string) bool { return row[column] == "'"+hostileNameAsText })
	if len(rows)-1 != len(j.events) || len(named) != uses {
		t.Errorf("CSV has %d rows, %d with the name; want %d and %d", len(rows)-1, len(named), len(j.events), uses)
	}

	for what, text := range map[string]string{
		"the summary": j.trace.Stdout(),
		"the report":  outputOf(t, exec.Command(gtrace, "report", j.trace.path(captureFile))),
		"pprof's top": goToolPprof(t, "-top", j.export(t, "trace.pb.gz")),
	} {
		expectPlainText(t, what, text)
		if !strings.Contains(text, hostileNameAsText) {
			t.Errorf("%s lacks the name:\n%s", what, text)
		}
	}
}
