package traceproc

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/gtrace/gtrace/internal/testbed"
)

// A browser is a headless Chromium with one tab, driven through its DevTools pipe.
type browser struct {
	cmd               *exec.Cmd
	profile           string
	commands, answers *os.File
	reader            *bufio.Reader
	lastID            int
	session           string
}

// startBrowser starts a browser that connects to the given addresses and no others. Everything else,
// the rest of loopback included, goes to deadEnd as if that were a proxy.
func startBrowser(ctx context.Context, deadEnd string, reachable []string) (_ *browser, err error) {
	if err := testbed.Need("chromium", "chromium", "fonts-dejavu-core"); err != nil {
		return nil, err
	}
	b := &browser{}
	defer func() {
		if err != nil {
			b.stop()
		}
	}()
	if b.profile, err = os.MkdirTemp("", "gtrace-chromium"); err != nil {
		return nil, err
	}
	var theirCommands, theirAnswers *os.File
	if theirCommands, b.commands, err = os.Pipe(); err != nil {
		return nil, err
	}
	defer theirCommands.Close()
	if b.answers, theirAnswers, err = os.Pipe(); err != nil {
		return nil, err
	}
	defer theirAnswers.Close()
	b.reader = bufio.NewReader(b.answers)

	cmd := exec.CommandContext(ctx, "chromium", browserFlags(b.profile, deadEnd, reachable)...)
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + b.profile,
		"DBUS_SESSION_BUS_ADDRESS=disabled:", "DBUS_SYSTEM_BUS_ADDRESS=disabled:",
	}
	cmd.ExtraFiles = []*os.File{theirCommands, theirAnswers}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start Chromium: %w", err)
	}
	b.cmd = cmd
	// Only once these are closed does a read notice that the browser has gone.
	theirCommands.Close()
	theirAnswers.Close()
	return b, b.openTab()
}

func browserFlags(profile, deadEnd string, reachable []string) []string {
	flags := []string{
		"--headless", "--remote-debugging-pipe", "--user-data-dir=" + profile,
		"--no-first-run", "--disable-gpu", "--disable-dev-shm-usage", "--password-store=basic",
		"--disable-extensions", "--disable-background-networking", "--disable-component-update",
		"--disable-quic", "--disable-features=MediaRouter",
		"--proxy-server=" + deadEnd,
		"--proxy-bypass-list=<-loopback>;" + strings.Join(reachable, ";"),
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
	}
	if os.Geteuid() == 0 {
		// Chromium refuses to run as root with its sandbox.
		flags = append(flags, "--no-sandbox")
	}
	return append(flags, "about:blank")
}

func (b *browser) openTab() error {
	var tab struct{ TargetID, SessionID string }
	if err := b.call("Target.createTarget", object{"url": "about:blank"}, &tab); err != nil {
		return err
	}
	err := b.call("Target.attachToTarget", object{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.session = tab.SessionID
	return err
}

func (b *browser) stop() {
	// Chromium shuts down by itself when its pipe is closed, and takes its children along.
	b.commands.Close()
	b.answers.Close()
	if b.cmd != nil {
		patience := time.AfterFunc(5*time.Second, func() { _ = b.cmd.Cancel() })
		_ = b.cmd.Wait()
		patience.Stop()
	}
	os.RemoveAll(b.profile)
}

type object = map[string]any

// call makes one call of the DevTools protocol, whose messages are JSON with a NUL after each.
func (b *browser) call(method string, params object, result any) error {
	b.lastID++
	command := object{"id": b.lastID, "method": method, "params": params}
	if b.session != "" {
		command["sessionId"] = b.session
	}
	encoded, err := json.Marshal(command)
	if err != nil {
		return err
	}
	if _, err := b.commands.Write(append(encoded, 0)); err != nil {
		return fmt.Errorf("%s: Chromium has ended: %w", method, err)
	}
	for {
		line, err := b.reader.ReadBytes(0)
		if err != nil {
			return fmt.Errorf("%s: Chromium has ended: %w", method, err)
		}
		var answer struct {
			ID     int
			Result json.RawMessage
			Error  *struct{ Message string }
		}
		switch err := json.Unmarshal(line[:len(line)-1], &answer); {
		case err != nil:
			return fmt.Errorf("%s: %w", method, err)
		case answer.ID != b.lastID:
			continue
		case answer.Error != nil:
			return fmt.Errorf("%s: %s", method, answer.Error.Message)
		case result == nil:
			return nil
		}
		return json.Unmarshal(answer.Result, result)
	}
}

// evaluate runs JavaScript in the tab and waits for its value.
func (b *browser) evaluate(script string, value any) error {
	var answer struct {
		Result struct {
			Value       json.RawMessage
			Description string
		}
		ExceptionDetails *struct{}
	}
	params := object{"expression": script, "awaitPromise": true, "returnByValue": true}
	if err := b.call("Runtime.evaluate", params, &answer); err != nil {
		return err
	}
	if answer.ExceptionDetails != nil {
		return errors.New(answer.Result.Description)
	}
	if value == nil {
		return nil
	}
	return json.Unmarshal(answer.Result.Value, value)
}
