package rocm

import (
	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

var codeChanges = map[uint64]string{record.CodePresent: "present", record.CodeLoaded: "load", record.CodeUnloaded: "unload"}

func (d *Decoder) codeChange(h job.Hit) {
	change, known := codeChanges[h.OrZero(record.CodeChange)]
	if !known {
		return
	}
	e := d.process.NewEvent(event.KindCodeObject, change, h)
	e.CodeObject, e.Address, e.Bytes = string(h.Tail()), h.Optional(record.CodeAddress), h.Optional(record.CodeBytes)
	d.loaded = codeObject{e.CodeObject, e.Address.Value, e.Bytes.Value}
	d.process.Emit(e)
}

type codeObject struct {
	uri         string
	start, size uint64
}

func (d *Decoder) kernelSymbol(h job.Hit) {
	e := d.process.NewEvent(event.KindKernelSymbol, job.Demangle(string(h.Tail())), h)
	if e.Address = h.Optional(record.CodeAddress); e.Address.Value-d.loaded.start < d.loaded.size {
		e.CodeObject = d.loaded.uri
	}
	d.process.Emit(e)
}
