package handoff

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const someURL = "http://ui.test/#!/?url=a&b"

func TestBrowserCommands(t *testing.T) {
	for _, test := range []struct {
		name, system, browser, display string
		want                           [][]string
		err                            error
	}{
		{name: "desktop", system: "linux", display: ":0", want: [][]string{{"xdg-open", someURL}}},
		{name: "macOS", system: "darwin", want: [][]string{{"open", someURL}}},
		{name: "no display", system: "linux", err: errNoDisplay},
		{name: "list", system: "linux", browser: "a --tab=%s -x::b", want: [][]string{{"a", "--tab=" + someURL, "-x"}, {"b", someURL}}},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Setenv("BROWSER", test.browser)
			t.Setenv("DISPLAY", test.display)
			t.Setenv("WAYLAND_DISPLAY", "")
			got, err := browserCommands(test.system, someURL)
			if diff := cmp.Diff(test.want, got); diff != "" || !errors.Is(err, test.err) {
				t.Errorf("error %v\n%s", err, diff)
			}
		})
	}
}

func TestOpenBrowserUsesTheFirstCommandThatWorks(t *testing.T) {
	script := filepath.Join(t.TempDir(), "my browser")
	if err := os.WriteFile(script, []byte("#!/bin/sh\nprintf %s \"$1\" > \"$0.url\"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("BROWSER", "/no/such/browser:false")
	if err := OpenBrowser(someURL); err == nil || !strings.Contains(err.Error(), "set BROWSER") {
		t.Errorf("with no command that works: %v", err)
	}
	t.Setenv("BROWSER", "/no/such/browser:false:"+script)
	if err := OpenBrowser(someURL); err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile(script + ".url"); string(got) != someURL {
		t.Errorf("the browser got %q: %v", got, err)
	}
}
