package rawjson

import (
	"encoding/binary"
	"math/bits"
	"strings"
)

// ordinary are the bytes that stand for themselves in a string.
var ordinary = func() (table [256]bool) {
	for c := int(' '); c < len(table); c++ {
		table[c] = c != '"' && c != '\\'
	}
	return table
}()

// special sets the high bit of the first byte in word that is a quote, a
// backslash or a control character, and of no byte before it.
func special(word uint64) uint64 {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	// Flipping bit 1 moves the quote next to the control characters, so that one subtraction finds both.
	return ((word ^ ones*0x02 - ones*0x21) | (word ^ ones*'\\' - ones)) &^ word & highs
}

// quoted scans a string a word at a time, as far as it has no escape.
func quoted(b []byte, i int) int {
	for i++; ; {
		for i+8 <= len(b) {
			if found := special(binary.LittleEndian.Uint64(b[i : i+8])); found != 0 {
				i += bits.TrailingZeros64(found) / 8
				break
			}
			i += 8
		}
		switch c := at(b, i); {
		case c == '"':
			return i + 1
		case c == '\\':
			var ended bool
			if i, ended = escaped(b, i); ended {
				return i
			}
		case c < ' ':
			return ^i
		default:
			i++
		}
	}
}

// A state is a place in a string's grammar, as the offset of its six bits in a row of moves.
type state = uint64

const (
	inText state = iota * 6
	afterBackslash
	lacks4Digits
	lacks3Digits
	lacks2Digits
	lacks1Digit
	closed
	broken
)

// moves has a row for each byte, with the state that follows each state.
var moves = func() (rows [256]uint64) {
	for c := range rows {
		for from := inText; from <= broken; from += 6 {
			rows[c] |= move(from, byte(c)) << from
		}
	}
	return rows
}()

func move(from state, c byte) state {
	oneOf := func(set string) bool { return strings.IndexByte(set, c) >= 0 }
	switch {
	case from >= closed:
		return from
	case from == inText && c == '"':
		return closed
	case from == inText && c == '\\':
		return afterBackslash
	case from == inText && c >= ' ', from == afterBackslash && oneOf(`"\/bfnrt`):
		return inText
	case from == afterBackslash && c == 'u':
		return lacks4Digits
	case from < lacks4Digits || !oneOf("0123456789abcdefABCDEF"):
		return broken
	case from == lacks1Digit:
		return inText
	}
	return from + 6
}

// escaped scans on from a backslash, to the string's end or through a stretch with no escape. Escapes come in crowds, and
// the processor cannot foresee them. Here a byte costs one shift, and no branch depends on it.
func escaped(b []byte, i int) (end int, ended bool) {
	const stretch = 16
	now := inText
	for ; i+stretch <= len(b); i += stretch {
		w := (*[stretch]byte)(b[i:])
		if special(binary.LittleEndian.Uint64(w[:8]))|special(binary.LittleEndian.Uint64(w[8:]))|now == 0 {
			return i + stretch, false
		}
		next := now
		for j := 0; j < stretch; j += 4 {
			next = moves[w[j]] >> (next & 63)
			next = moves[w[j+1]] >> (next & 63)
			next = moves[w[j+2]] >> (next & 63)
			next = moves[w[j+3]] >> (next & 63)
		}
		if next &= 63; next >= closed {
			break
		}
		now = next
	}
	for ; ; i++ {
		switch now = moves[at(b, i)] >> now & 63; now {
		case closed:
			return i + 1, true
		case broken:
			return ^i, true
		}
	}
}
