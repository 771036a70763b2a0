package ingester

import (
	"context"
	"runtime"
	"sync"

	"golang.org/x/sync/semaphore"
)

// A pageQueue bounds the pages of one range that wait for the consumer, in number and in bytes.
type pageQueue struct{ room *semaphore.Weighted }

const queueBytes = 16 << 20

func newPageQueue() pageQueue { return pageQueue{semaphore.NewWeighted(queueBytes)} }

// enter charges a page enough that only a few more than there are processors
// can wait, and so little that any page fits alone.
func (q pageQueue) enter(ctx context.Context, size int) (leave func(), err error) {
	weight := int64(min(max(size, queueBytes/(processors()+2)), queueBytes))
	return func() { q.room.Release(weight) }, q.room.Acquire(ctx, weight)
}

var processors = sync.OnceValue(func() int { return min(runtime.GOMAXPROCS(0), 14) })
