// Package headroom makes the garbage collector run less often in a program that keeps little alive.
//
// The collector starts when the heap has doubled. A program that only passes pages on would
// collect every few pages, and hand their memory back to the system just before it needs it again.
package headroom

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"weak"
)

// A Block counts as live heap while anything refers to it. Nothing reads or writes it.
type Block [8 << 20]byte

var (
	mu     sync.Mutex
	shared weak.Pointer[Block]
)

// Hold returns the one Block of the process, or nil where the user paces the collector or memory is scarce.
func Hold() *Block {
	if !welcome() {
		return nil
	}
	return hold()
}

// HoldFromStart is Hold for a command that has just started. The Block alone would
// start a collection, which takes an eighth of a short run, so the first is put off to 20 MB.
func HoldFromStart() *Block {
	if !welcome() {
		return nil
	}
	usual := debug.SetGCPercent(500)
	runtime.AddCleanup(new([32]byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
	return hold()
}

// welcome asks the runtime, as a program may have set these itself. Near a memory limit, a Block has the collector run all the time.
func welcome() bool {
	settings := []metrics.Sample{{Name: "/gc/gogc:percent"}, {Name: "/gc/gomemlimit:bytes"}}
	metrics.Read(settings)
	return os.Getenv("GOGC") == "" && settings[0].Value.Uint64() == 100 && settings[1].Value.Uint64() >= 16*uint64(len(Block{}))
}

func hold() *Block {
	mu.Lock()
	defer mu.Unlock()
	block := shared.Value()
	if block == nil {
		block = new(Block)
		shared = weak.Make(block)
	}
	return block
}
