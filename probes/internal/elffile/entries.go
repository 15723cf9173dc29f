package elffile

import (
	"debug/dwarf"
	"fmt"
	"io"
	"time"
)

// maxSearch bounds the time for one file's debug information, whose entries can each name the same
// string of a gigabyte.
const maxSearch = 30 * time.Second

// entries reads debug information until a deadline.
type entries struct {
	*dwarf.Reader
	deadline time.Time
}

func checkDeadline(deadline time.Time) error {
	if time.Until(deadline) < 0 {
		return fmt.Errorf("it takes more than %v", maxSearch)
	}
	return nil
}

func (r entries) next() (*dwarf.Entry, error) {
	if err := checkDeadline(r.deadline); err != nil {
		return nil, err
	}
	e, err := r.Next()
	if e == nil && err == nil {
		err = io.ErrUnexpectedEOF
	}
	return e, err
}

// skipChildren skips those of the entry that was read last. Reader.SkipChildren may recurse, and a few
// megabytes of nested entries would overflow the stack, from which there is no recovery.
func (r entries) skipChildren(e *dwarf.Entry) error {
	for depth := 0; ; {
		switch sibling, hasSibling := e.Val(dwarf.AttrSibling).(dwarf.Offset); {
		case e.Tag == 0:
			depth--
		case e.Children && hasSibling && sibling > e.Offset:
			r.Seek(sibling)
		case e.Children:
			depth++
		}
		if depth <= 0 {
			return nil
		}
		var err error
		if e, err = r.next(); err != nil {
			return err
		}
	}
}
