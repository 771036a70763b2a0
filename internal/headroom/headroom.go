// Package headroom makes the garbage collector run less often in a program that keeps little alive.
//
// The collector starts when the heap has doubled. A program that only passes pages on would
// collect every few pages, and hand their memory back to the system just before it needs it again.
package headroom

import (
	"os"
	"sync"
	"weak"
)

// A Block counts as live heap while anything refers to it. Nothing reads or writes it.
type Block [8 << 20]byte

var (
	mu     sync.Mutex
	shared weak.Pointer[Block]
)

// Hold returns the one Block of the process, or nil where the user paces the collector with GOGC.
func Hold() *Block {
	if os.Getenv("GOGC") != "" {
		return nil
	}
	mu.Lock()
	defer mu.Unlock()
	block := shared.Value()
	if block == nil {
		block = new(Block)
		shared = weak.Make(block)
	}
	return block
}
