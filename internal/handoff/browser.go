package handoff

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"
)

// launchTime is how long a command gets to fail. One that is the browser itself does not return.
const launchTime = time.Second

var errNoDisplay = errors.New("no display to open a browser on: forward the port with " +
	"ssh -L 9001:127.0.0.1:9001, and visit the address on your own machine")

// OpenBrowser shows a URL with the first command in $BROWSER that works, or else with the system's
// opener. $BROWSER is a list with colons between its commands, in which %s stands for the URL.
func OpenBrowser(url string) error {
	commands, err := browserCommands(runtime.GOOS, url)
	if err != nil {
		return err
	}
	for _, command := range commands {
		if err = launch(command); err == nil {
			return nil
		}
	}
	return fmt.Errorf("%w: set BROWSER, or visit the address yourself", err)
}

func browserCommands(system, url string) ([][]string, error) {
	var commands [][]string
	for entry := range strings.SplitSeq(os.Getenv("BROWSER"), ":") {
		words := strings.Fields(entry)
		if _, err := exec.LookPath(entry); err == nil {
			// The spaces are a part of the path.
			words = []string{entry}
		}
		if len(words) == 0 {
			continue
		}
		if !slices.ContainsFunc(words, func(word string) bool { return strings.Contains(word, "%s") }) {
			words = append(words, "%s")
		}
		for i := range words {
			words[i] = strings.ReplaceAll(words[i], "%s", url)
		}
		commands = append(commands, words)
	}
	switch {
	case len(commands) > 0:
		// Editors set BROWSER in remote terminals, where it works without a display.
		return commands, nil
	case system == "darwin":
		return [][]string{{"open", url}}, nil
	case os.Getenv("DISPLAY") == "" && os.Getenv("WAYLAND_DISPLAY") == "":
		return nil, errNoDisplay
	default:
		return [][]string{{"xdg-open", url}}, nil
	}
}

func launch(command []string) error {
	cmd := exec.Command(command[0], command[1:]...)
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("open a browser: %w", err)
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	select {
	case err := <-ended:
		if err != nil {
			return fmt.Errorf("open a browser with %s: %w", command[0], err)
		}
	case <-time.After(launchTime):
	}
	return nil
}
