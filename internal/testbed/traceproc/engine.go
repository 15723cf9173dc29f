package traceproc

import (
	"bufio"
	"bytes"
	_ "embed"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gtrace/gtrace/internal/testbed"
)

//go:embed worker.js
var workerScript string

// A method is one call of TraceProcessorRpc, with the fields that hold its argument and its result.
type method struct {
	id          uint64
	arg, result protowire.Number
	// failure is the field of the result that holds an error's text.
	failure protowire.Number
}

var (
	appendData = method{id: 1, arg: 101, result: 201, failure: 2}
	finalize   = method{id: 2, result: 212, failure: 1}
	query      = method{id: 3, arg: 103, result: 203, failure: 2}
)

const (
	streamMessage = 1
	rpcSequence   = 1
	rpcMethod     = 2
)

// An engine is a running trace processor.
type engine struct {
	cmd      *exec.Cmd
	requests io.WriteCloser
	pipe     *os.File
	replies  *bufio.Reader
	log      bytes.Buffer
	sequence uint64
}

func startEngine() (*engine, error) {
	if err := testbed.Need("node", "nodejs"); err != nil {
		return nil, err
	}
	ui, err := installUI()
	if err != nil {
		return nil, err
	}
	// Optimizing all of the WebAssembly takes longer than most tests run.
	e := &engine{cmd: exec.Command("node", "--wasm-lazy-compilation", "-e", workerScript, filepath.Join(ui, release))}
	if e.requests, err = e.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	read, write, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer write.Close()
	e.pipe, e.replies = read, bufio.NewReader(read)
	e.cmd.Stdout, e.cmd.Stderr, e.cmd.ExtraFiles = &e.log, &e.log, []*os.File{write}
	if err := e.cmd.Start(); err != nil {
		read.Close()
		return nil, fmt.Errorf("start the trace processor: %w", err)
	}
	return e, nil
}

// stop may be called more than once.
func (e *engine) stop() {
	// The engine holds nothing worth saving, so how it ends does not matter.
	_ = e.cmd.Process.Kill()
	_ = e.cmd.Wait()
	e.pipe.Close()
}

func (e *engine) load(trace io.Reader) error {
	chunk := make([]byte, 4<<20)
	for {
		n, err := trace.Read(chunk)
		if n > 0 {
			if _, err := e.call(appendData, chunk[:n]); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			_, err = e.call(finalize, nil)
			return err
		}
		if err != nil {
			return err
		}
	}
}

// call returns the first reply. Only a query has more.
func (e *engine) call(m method, arg []byte) (fields, error) {
	request := appendUint(appendUint(nil, rpcSequence, e.sequence), rpcMethod, m.id)
	if m.arg != 0 {
		request = appendBytes(request, m.arg, arg)
	}
	e.sequence++
	if _, err := e.requests.Write(appendBytes(nil, streamMessage, request)); err != nil {
		return nil, e.died(err)
	}
	return e.reply(m)
}

func (e *engine) reply(m method) (fields, error) {
	if _, err := e.replies.Discard(protowire.SizeTag(streamMessage)); err != nil {
		return nil, e.died(err)
	}
	size, err := binary.ReadUvarint(e.replies)
	if err != nil {
		return nil, e.died(err)
	}
	encoded := make([]byte, size)
	if _, err := io.ReadFull(e.replies, encoded); err != nil {
		return nil, e.died(err)
	}
	rpc, err := parseFields(encoded)
	if err != nil {
		return nil, err
	}
	result, err := parseFields(rpc.all(m.result))
	if err != nil {
		return nil, err
	}
	if text := result.all(m.failure); len(text) > 0 {
		return nil, fmt.Errorf("trace processor: %s", text)
	}
	return result, nil
}

func (e *engine) died(cause error) error {
	e.stop()
	log := e.log.Bytes()
	return fmt.Errorf("the trace processor ended: %w\n%s", cause, log[max(0, len(log)-2000):])
}
