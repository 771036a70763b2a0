package ingester

import (
	"context"
	"fmt"
	"iter"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// A crew is the goroutines of one range. None outlives stop, which rethrows the first panic among them.
type crew struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	crash   atomic.Pointer[crash]
}

// A crash is a panic, with the stack of the goroutine that it happened on.
type crash struct {
	value any
	stack []byte
}

func (c *crash) Error() string { return fmt.Sprintf("%v\n\n%s", c.value, c.stack) }

func (c *crash) Unwrap() error {
	err, _ := c.value.(error)
	return err
}

func newCrew(ctx context.Context) *crew {
	c := new(crew)
	c.ctx, c.cancel = context.WithCancel(ctx)
	return c
}

func (c *crew) start(work func()) { c.running.Go(func() { c.guard(work) }) }

// guard treats runtime.Goexit as a panic too, or it would look like a clean end.
func (c *crew) guard(work func()) {
	returned := false
	defer func() {
		if returned {
			return
		}
		value := recover()
		caught, nested := value.(*crash)
		if value == nil {
			value = "runtime.Goexit was called"
		}
		if !nested {
			caught = &crash{value, debug.Stack()}
		}
		c.crash.CompareAndSwap(nil, caught)
		c.cancel()
	}()
	work()
	returned = true
}

func (c *crew) stop() {
	c.cancel()
	c.running.Wait()
	if caught := c.crash.Load(); caught != nil {
		panic(caught)
	}
}

// spread runs each piece of work, at most limit at a time, and waits for them all.
func (c *crew) spread(limit int, works iter.Seq[func()]) {
	var workers errgroup.Group
	defer func() { _ = workers.Wait() }() // they send their errors down the stream
	workers.SetLimit(limit)
	c.guard(func() {
		for work := range works {
			workers.Go(func() error {
				if c.ctx.Err() == nil {
					c.guard(work)
				}
				return nil
			})
			if c.ctx.Err() != nil {
				return
			}
		}
	})
}

// outlast returns a context that ends d after ctx does.
func (c *crew) outlast(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	c.start(func() {
		defer cancel()
		if await(longer, ctx.Done(), time.Time{}) == nil {
			_ = sleepUntil(longer, time.Now().Add(d)) // either way it is over
		}
	})
	return longer, cancel
}
