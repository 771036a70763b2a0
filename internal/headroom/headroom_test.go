package headroom

import (
	"runtime"
	"testing"
)

func TestHoldersShareOneBlockThatGoesWithTheLast(t *testing.T) {
	t.Setenv("GOGC", "")
	first := Hold()
	if runtime.GC(); first == nil || Hold() != first {
		t.Error("two holders got no block, or one each")
	}
	if runtime.GC(); shared.Value() != nil {
		t.Error("the block has outlived its holders")
	}
	if t.Setenv("GOGC", "50"); Hold() != nil {
		t.Error("there is a block though GOGC is set")
	}
}
