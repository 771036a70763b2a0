// Package rawjson reads JSON where it lies, without building a tree, so that
// numbers keep their digits and keys keep their order.
//
// Cutting records out of a page is most of a run's processor time, which is
// why this package has a scanner of its own. FuzzCheck holds it to encoding/json.
package rawjson

import (
	"errors"
	"fmt"
	"unicode/utf8"
)

// MaxDepth is the deepest nesting that is accepted.
const MaxDepth = 300

var (
	// ErrTooDeep reports nesting beyond MaxDepth.
	ErrTooDeep = fmt.Errorf("JSON nested deeper than %d levels", MaxDepth)
	// ErrNotUTF8 reports text in another encoding.
	ErrNotUTF8 = errors.New("text that is not UTF-8")
)

// Check reports why data is not exactly one JSON value. Duplicate keys and unpaired surrogates pass.
func Check(data []byte) error {
	var s scanner
	return s.finish(data, s.value(data, s.space(data, 0), 0))
}

// A scanner's methods take the offset at which something starts and return the
// offset after it, or the complement of the offset at which it went wrong.
type scanner struct {
	spaced  bool // white space was passed over
	tooDeep bool
}

func (s *scanner) finish(b []byte, end int) error {
	if end >= 0 {
		if end = s.space(b, end); end < len(b) {
			end = ^end
		}
	}
	switch {
	case s.tooDeep:
		return ErrTooDeep
	case end < 0 && ^end >= len(b):
		return fmt.Errorf("JSON that breaks off after %d bytes", len(b))
	case end < 0:
		return fmt.Errorf("invalid JSON (%q at byte %d)", b[^end:^end+1], ^end+1)
	case !utf8.Valid(b):
		return ErrNotUTF8
	}
	return nil
}

func (s *scanner) space(b []byte, i int) int {
	for uint(i) < uint(len(b)) && b[i] <= ' ' && isSpace(b[i]) {
		s.spaced = true
		i++
	}
	return i
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }

// at returns b[i], or 0 past the end, which nothing in the grammar accepts.
func at(b []byte, i int) byte {
	if uint(i) < uint(len(b)) {
		return b[i]
	}
	return 0
}

func (s *scanner) value(b []byte, i, depth int) int {
	switch at(b, i) {
	case '"':
		return quoted(b, i)
	case '{':
		return s.object(b, i, depth+1)
	case '[':
		return s.array(b, i, depth+1)
	case 't':
		return literal(b, i, "true")
	case 'f':
		return literal(b, i, "false")
	case 'n':
		return literal(b, i, "null")
	}
	return number(b, i)
}

// object and array are children without its callback, which costs a third of the speed.
func (s *scanner) object(b []byte, i, depth int) int {
	if depth > MaxDepth {
		s.tooDeep = true
		return ^i
	}
	if i = s.space(b, i+1); at(b, i) == '}' {
		return i + 1
	}
	for at(b, i) == '"' {
		// Names recur, so the processor foresees where this loop ends, and need not wait for it as it must for quoted.
		for i++; uint(i) < uint(len(b)) && ordinary[b[i]]; i++ {
		}
		if at(b, i) == '"' {
			i++
		} else if i = quoted(b, i-1); i < 0 {
			return i
		}
		if at(b, i) != ':' {
			if i = s.space(b, i); at(b, i) != ':' {
				break
			}
		}
		if i = s.space(b, i+1); at(b, i) == '"' {
			i = quoted(b, i)
		} else {
			i = s.value(b, i, depth)
		}
		if i < 0 {
			return i
		}
		if i = s.space(b, i); at(b, i) == '}' {
			return i + 1
		} else if at(b, i) != ',' {
			break
		}
		i = s.space(b, i+1)
	}
	return ^i
}

func (s *scanner) array(b []byte, i, depth int) int {
	if depth > MaxDepth {
		s.tooDeep = true
		return ^i
	}
	if i = s.space(b, i+1); at(b, i) == ']' {
		return i + 1
	}
	for {
		if i = s.value(b, i, depth); i < 0 {
			return i
		}
		if i = s.space(b, i); at(b, i) == ']' {
			return i + 1
		} else if at(b, i) != ',' {
			return ^i
		}
		i = s.space(b, i+1)
	}
}

// children walks the object or array at i. visit gets each child's quoted name
// (nil in an array) and offset, and scans the child.
func (s *scanner) children(b []byte, i int, visit func(name []byte, start int) int) int {
	closer := b[i] + 2 // in ASCII, each bracket's partner
	if i = s.space(b, i+1); at(b, i) == closer {
		return i + 1
	}
	for {
		var name []byte
		if closer == '}' {
			if at(b, i) != '"' {
				return ^i
			}
			end := quoted(b, i)
			if end < 0 {
				return end
			}
			name = b[i:end:end]
			if i = s.space(b, end); at(b, i) != ':' {
				return ^i
			}
			i = s.space(b, i+1)
		}
		if i = visit(name, i); i < 0 {
			return i
		}
		if i = s.space(b, i); at(b, i) == closer {
			return i + 1
		} else if at(b, i) != ',' {
			return ^i
		}
		i = s.space(b, i+1)
	}
}

func literal(b []byte, i int, word string) int {
	if end := i + len(word); end <= len(b) && string(b[i:end]) == word {
		return end
	}
	return ^i
}

func number(b []byte, i int) int {
	if at(b, i) == '-' {
		i++
	}
	if at(b, i) == '0' {
		i++
	} else if i = digits(b, i); i < 0 {
		return i
	}
	if at(b, i) == '.' {
		if i = digits(b, i+1); i < 0 {
			return i
		}
	}
	if at(b, i)|0x20 != 'e' {
		return i
	}
	if i++; at(b, i) == '+' || at(b, i) == '-' {
		i++
	}
	return digits(b, i)
}

func digits(b []byte, start int) int {
	i := start
	for at(b, i)-'0' <= 9 {
		i++
	}
	if i == start {
		return ^i
	}
	return i
}
