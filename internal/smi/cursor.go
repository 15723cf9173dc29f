package smi

import (
	"math/bits"
	"strconv"
	"strings"
)

const (
	blanks = " \t"
	// A time has fewer bits than an int64, so that sums of two do not overflow.
	timeBits = 62
)

// A cursor walks a line. Once something has not matched, failed stays set and results mean nothing.
type cursor struct {
	rest   string
	failed bool
}

func (c *cursor) require(ok bool) { c.failed = c.failed || !ok }

// take moves past a text, if it comes next.
func (c *cursor) take(text string) (found bool) {
	c.rest, found = strings.CutPrefix(c.rest, text)
	return found
}

// expect moves past a text, in which a space stands for one or more blanks.
func (c *cursor) expect(text string) {
	for i := range len(text) {
		if text[i] == ' ' {
			rest := strings.TrimLeft(c.rest, blanks)
			c.require(len(rest) < len(c.rest))
			c.rest = rest
		} else {
			c.require(c.take(text[i : i+1]))
		}
	}
}

// more moves to the next word, if there is one.
func (c *cursor) more() bool {
	if c.rest == "" {
		return false
	}
	c.expect(" ")
	return true
}

func (c *cursor) word() string {
	end := strings.IndexAny(c.rest, blanks)
	if end < 0 {
		end = len(c.rest)
	}
	word := c.rest[:end]
	c.rest = c.rest[end:]
	c.require(word != "")
	return word
}

func (c *cursor) remainder() (rest string) {
	rest, c.rest = c.rest, ""
	return rest
}

func (c *cursor) hex(size int) uint64     { return c.number("0123456789abcdefABCDEF", 16, size) }
func (c *cursor) decimal(size int) uint64 { return c.number("0123456789", 10, size) }

func (c *cursor) number(digits string, base, size int) uint64 {
	rest := strings.TrimLeft(c.rest, digits)
	n, err := strconv.ParseUint(c.rest[:len(c.rest)-len(rest)], base, size)
	c.rest = rest
	c.require(err == nil)
	return n
}

func (c *cursor) signed() int64 {
	if c.take("-") {
		return -int64(c.decimal(32))
	}
	return int64(c.decimal(32))
}

// pages reads a number of pages, and returns it in bytes.
func (c *cursor) pages(pageSize uint64) uint64 {
	overflow, n := bits.Mul64(c.hex(64), pageSize)
	c.require(overflow == 0)
	return n
}

func (c *cursor) matched() bool { return !c.failed && c.rest == "" }
