package rawjson

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// Strings are scanned in stretches, so every piece must meet every place in one.
func TestStringsEndOrBreakWhereEncodingJSONSays(t *testing.T) {
	sound := []string{`\"`, `\\`, `\/`, `\n`, `\u00e9`, `\uD83D`, "é", "u", "0", " ", "some words of text", "a"}
	unsound := []string{`"`, `\`, `\x`, `\u12`, `\u123g`, `\U0041`, "\n", "\x00", "\\\t"}
	dice := rand.New(rand.NewPCG(1, 2))
	for range 50_000 {
		text := []byte{'"'}
		for range dice.IntN(24) {
			pieces := sound
			if dice.IntN(30) == 0 {
				pieces = unsound
			}
			text = append(text, pieces[dice.IntN(len(pieces))]...)
		}
		text = append(text, `"`+strings.Repeat(" ", dice.IntN(20))...)
		err := Check(text)
		want, invalid := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(string)))
		if (err != nil) != invalid || invalid && int(want.Offset) < len(text) && !strings.HasSuffix(err.Error(), fmt.Sprintf("at byte %d)", want.Offset)) {
			t.Fatalf("Check(%q) = %v, and encoding/json says %#v", text, err, want)
		}
	}
}

func BenchmarkStrings(b *testing.B) {
	for name, piece := range map[string]struct {
		escape      string
		gap, length int
	}{
		"urls":       {`\/`, 12, 60},
		"one-escape": {`\u00e9`, 30, 20},
		"paragraphs": {`\n`, 400, 2000},
		"lines":      {`\n`, 80, 2000},
		"markup":     {`\"`, 25, 2000},
		"japanese":   {`\u65e5`, 1, 300},
	} {
		dice, page := rand.New(rand.NewPCG(1, 2)), []byte{'['}
		for len(page) < 4<<20 {
			page = append(page, '"')
			for end := len(page) + piece.length; len(page) < end; {
				page = append(append(page, strings.Repeat("x", dice.IntN(piece.gap+1))...), piece.escape...)
			}
			page = append(page, `end",`...)
		}
		page[len(page)-1] = ']'
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(page)))
			for b.Loop() {
				if err := Check(page); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
