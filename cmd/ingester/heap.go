package main

import (
	"os"
	"runtime"
	"runtime/debug"

	"github.com/ingester/ingester/internal/headroom"
)

// The engine holds this only for a long list. A run also has many short ones, and publishes.
var room *headroom.Block //nolint:unused // only the collector looks at it

func init() {
	if os.Getenv("GOGC") != "" {
		return
	}
	// The block alone would start a collection, which takes an eighth of a short run. This puts the first one off to 20 MB.
	usual := debug.SetGCPercent(500)
	runtime.AddCleanup(new([32]byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
	room = headroom.Hold()
}
