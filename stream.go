package ingester

import (
	"context"
	"iter"
	"sync"
)

// A Source is a stream that has not been given its context yet, so that sources nest and stop together.
//
// Nothing is sent before a range starts, and a second range starts over. An
// endpoint's error is its last pair: the loop may stop there, or go on to let
// the other endpoints finish. A cancelled context is yielded once, as an error,
// and ends the stream. A loop that stalls stalls the requests. When it ends, so
// has every goroutine that served it, and a panic in one of them surfaces in the loop.
type Source[T any] func(ctx context.Context) iter.Seq2[T, error]

// A Page is the items of one response. It may have none.
type Page[T any] struct {
	Endpoint   Endpoint[T]
	Number     int // from 1
	Items      []T
	Checkpoint []byte // from a [Resumer]: how to go on after this page
}

// A Result is one pair of a stream.
type Result[T any] struct {
	Value T
	Err   error
}

// Stream yields the items of the endpoints. It is From(in, eps...)(ctx).
func Stream[T any](ctx context.Context, in *Ingester, eps ...Endpoint[T]) iter.Seq2[T, error] {
	return From(in, eps...)(ctx)
}

// From is the source of the endpoints' items. Each endpoint's items keep their
// order. Endpoints run concurrently, twice the concurrency at a time and at least 16, and their pages interleave.
func From[T any](in *Ingester, eps ...Endpoint[T]) Source[T] {
	return func(ctx context.Context) iter.Seq2[T, error] {
		return func(yield func(T, error) bool) {
			for page, err := range pages(in, eps, false)(ctx) {
				if err != nil && !yield(*new(T), err) {
					return
				}
				for _, item := range page.Items {
					if ctx.Err() != nil {
						break // Pages reports it
					}
					if !yield(item, nil) {
						return
					}
				}
			}
		}
	}
}

// Pages is [From], a page at a time. A pair with an error has only the Endpoint and Number of its page.
func Pages[T any](in *Ingester, eps ...Endpoint[T]) Source[Page[T]] { return pages(in, eps, true) }

func pages[T any](in *Ingester, eps []Endpoint[T], checkpoints bool) Source[Page[T]] {
	return relay(0, func(c *crew, send func(Page[T], error) bool) {
		out := outlet[T]{newPageQueue(), send, checkpoints}
		guesses := guessBudgetOf(c.ctx)
		c.spread(in.width(), func(start func(func()) bool) {
			for _, ep := range eps {
				if !start(func() { drive(newFetcher(c, in, guesses), ep, out) }) {
					return
				}
			}
		})
	})
}

// Values is the source of these values.
func Values[T any](values ...T) Source[T] {
	return func(ctx context.Context) iter.Seq2[T, error] {
		return func(yield func(T, error) bool) {
			for _, value := range values {
				if ctx.Err() != nil {
					break
				}
				if !yield(value, nil) {
					return
				}
			}
			if ctx.Err() != nil {
				yield(*new(T), interruption(ctx))
			}
		}
	}
}

// FanOut runs child for each parent, as many at a time as [From] runs endpoints,
// and merges what they yield with the parents' errors. It pulls parents only as it has room.
func FanOut[P, T any](in *Ingester, parents Source[P], child func(P) Source[T]) Source[T] {
	return relay(in.width(), func(c *crew, send func(T, error) bool) {
		siblings := shareGuessBudget(c.ctx)
		c.spread(in.width(), func(start func(func()) bool) {
			parents(c.ctx)(func(parent P, err error) bool {
				if err != nil {
					return send(*new(T), err)
				}
				return start(func() { child(parent)(siblings)(send) })
			})
		})
	})
}

// width is more than the concurrency, so that slots stay busy while some endpoints parse or wait.
func (in *Ingester) width() int { return max(2*in.concurrency, 16) }

// Collect returns every item, or those before the first error and that error.
func (s Source[T]) Collect(ctx context.Context) ([]T, error) {
	var items []T
	for item, err := range s(ctx) {
		if err != nil {
			return items, err
		}
		items = append(items, item)
	}
	return items, nil
}

// Chan serves a daemon's select loop. c carries every pair and is closed at the
// end, but a cancelled context may close it without a word: call stop to know.
// stop cancels, waits, and returns the stream's first error, or ctx's.
// It returns nil for a stream that was whole, or that it cut short itself.
func (s Source[T]) Chan(ctx context.Context) (c <-chan Result[T], stop func() error) {
	out, team := make(chan Result[T]), newCrew(ctx)
	var first error
	team.start(func() {
		defer close(out)
		for value, err := range s(team.ctx) {
			if first == nil && team.ctx.Err() == nil {
				first = err
			}
			if !offer(team.ctx, out, Result[T]{value, err}) {
				if first == nil && ctx.Err() != nil {
					first = interruption(ctx)
				}
				return
			}
		}
	})
	return out, sync.OnceValue(func() error {
		team.stop()
		return first
	})
}

// relay makes a source of what produce sends from its goroutines.
// produce returns only when they have stopped sending.
func relay[T any](buffer int, produce func(c *crew, send func(T, error) bool)) Source[T] {
	return func(ctx context.Context) iter.Seq2[T, error] {
		return func(yield func(T, error) bool) {
			out, c := make(chan Result[T], buffer), newCrew(ctx)
			defer c.stop()
			c.start(func() {
				defer close(out)
				produce(c, func(value T, err error) bool { return offer(c.ctx, out, Result[T]{value, err}) })
			})
			for pair := range out {
				if c.ctx.Err() != nil {
					break
				}
				if !yield(pair.Value, pair.Err) {
					return
				}
			}
			if ctx.Err() != nil {
				yield(*new(T), interruption(ctx))
			}
		}
	}
}
