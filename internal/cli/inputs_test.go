package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

func TestVarsReadAlikeHoweverTheyWereSaved(t *testing.T) {
	for _, saved := range []encoding.Encoding{unicode.UTF8, unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)} {
		path := filepath.Join(t.TempDir(), "vars.json")
		text, _ := saved.NewEncoder().Bytes([]byte("{\r\n\t\"a\": \"süd\"\r\n}\r\n"))
		if err := os.WriteFile(path, text, 0o666); err != nil {
			t.Fatal(err)
		}
		var vars map[string]json.RawMessage
		if err := readVars(path, &vars); err != nil || string(vars["a"]) != `"süd"` {
			t.Errorf("%v: %s, %v", saved, vars, err)
		}
	}
}
