package record_test

import (
	"fmt"
	"go/ast"
	"go/build"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"slices"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed/pinned"
)

// constants returns the package's exported numbers from its source, so that none can be forgotten.
func constants(t *testing.T) (all []*types.Const) {
	t.Helper()
	source, err := build.ImportDir(".", 0)
	if err != nil {
		t.Fatal(err)
	}
	set := token.NewFileSet()
	var files []*ast.File
	for _, name := range source.GoFiles {
		file, err := parser.ParseFile(set, name, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
	}
	// The imports are not found, and no number needs them.
	checked, _ := (&types.Config{Error: func(error) {}}).Check("record", set, files, nil)
	for _, name := range checked.Scope().Names() {
		if c, ok := checked.Scope().Lookup(name).(*types.Const); ok && c.Exported() && c.Val().Kind() == constant.Int {
			all = append(all, c)
		}
	}
	return all
}

func TestNoTwoKindsShareANumber(t *testing.T) {
	names := map[string]string{}
	for _, c := range constants(t) {
		if c.Type().String() != "record.Kind" {
			continue
		}
		if other, taken := names[c.Val().String()]; taken {
			t.Errorf("%s and %s are both %s", other, c.Name(), c.Val())
		}
		names[c.Val().String()] = c.Name()
	}
	if names["32"] != "Launch" {
		t.Errorf("the kinds were not found: %v", names)
	}
}

func TestNumbersOfKindsAndFieldsStayAsPinned(t *testing.T) {
	mayGrow := []string{"GroupCount", "MaxGroups", "Sources"}
	var today []string
	for _, c := range constants(t) {
		if !slices.Contains(mayGrow, c.Name()) {
			today = append(today, fmt.Sprint(c.Name(), " ", c.Val()))
		}
	}
	pinned.Check(t, "records", today)
}
