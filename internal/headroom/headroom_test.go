package headroom

import (
	"math"
	"runtime"
	"runtime/debug"
	"testing"
)

func setCollector(t *testing.T, percent int, limit int64) {
	t.Setenv("GOGC", "")
	percent, limit = debug.SetGCPercent(percent), debug.SetMemoryLimit(limit)
	t.Cleanup(func() {
		debug.SetGCPercent(percent)
		debug.SetMemoryLimit(limit)
	})
}

func TestTheUsersSettingsStand(t *testing.T) {
	for _, c := range []struct {
		percent int
		limit   int64
	}{{100, 20 << 20}, {1000, math.MaxInt64}, {20, math.MaxInt64}, {-1, 1 << 30}} {
		setCollector(t, c.percent, c.limit)
		if Hold() != nil || HoldFromStart() != nil || debug.SetGCPercent(c.percent) != c.percent {
			t.Errorf("%+v: there is a block, or another percentage", c)
		}
	}
}

func TestHoldersShareOneBlockThatGoesWithTheLast(t *testing.T) {
	setCollector(t, 100, 1<<30)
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
