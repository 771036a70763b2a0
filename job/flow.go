package job

import (
	"context"
	"encoding/json"
	"iter"
	"sync/atomic"

	"github.com/ingester/ingester"
	"github.com/ingester/ingester/sink"
)

// A flow is a stream while it runs. One goroutine takes its deliveries, writes
// its rows and hands its records to its children, so each parent is fetched once.
type flow struct {
	*stream
	run   *run
	above *flow
	below []*flow
	inbox chan parent

	self     audience // empty unless it is wanted
	audience audience // itself and its descendants
	merging  audience // those of them that merge

	ledger     *ledger // nil for a run to Output
	watermarks watermarks
	met        map[uint64]sighting // by origin and key
	handed     census              // how often each has been a parent
	layer      layer

	tally         tally
	foundInParent []atomic.Bool // by parentPaths
	hadParents    atomic.Bool
	lostToken     bool // its sync token was of no use
	spoilt        bool // its ledger may hold pages that no longer count
	failures      []error
	failed        int
	stale         int // of those that failed, how many for their saved position
}

// A parent is a record, or a value, that a stream runs for.
type parent struct {
	sent  json.RawMessage
	keyed bool
	descent
}

func (f *flow) parents(ctx context.Context) iter.Seq2[parent, error] {
	return func(yield func(parent, error) bool) {
		for {
			select {
			case p, open := <-f.inbox:
				if !open || !yield(p, nil) {
					return
				}
			case <-ctx.Done():
				return
			}
		}
	}
}

// pump runs the stream to its end. A failed unit does not stop the others,
// unless they would all fail alike. The error that it returns ends the whole run.
func (f *flow) pump(ctx context.Context) error {
	defer func() {
		for _, child := range f.below {
			close(child.inbox)
		}
	}()
	if err := f.replayJournal(ctx); err != nil {
		return err
	}
	return f.consume(ctx, f.deliveries(), f.take)
}

func (f *flow) consume(ctx context.Context, deliveries ingester.Source[delivery], take func(context.Context, delivery) error) error {
	for d, err := range deliveries(context.WithValue(ctx, flowKey{}, f)) {
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			f.tally.monitor(d.Monitor)
			err = f.fail(d.unit, err)
		case d.state == unitOpen:
			err = take(ctx, d)
		case d.state == unitExpired:
			f.spoilt, err = true, d.unit.log(d.state, outcome{})
		default:
			if err = f.conclude(d.unit.Lineage, d.outcome); err == nil {
				err = d.unit.log(d.state, d.outcome)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// replayJournal takes in again what a resumed run had fetched, but for the rows, which are in the spool.
func (f *flow) replayJournal(ctx context.Context) error {
	if f.ledger == nil {
		return nil
	}
	for e, err := range f.ledger.all() {
		if err == nil && e.State == unitWhole {
			err = f.conclude(e.Lineage, e.outcome)
		} else if err == nil && e.State == unitOpen {
			err = f.takeAgain(ctx, e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *flow) takeAgain(ctx context.Context, e *journalEntry) (err error) {
	b := &batch{records: make([]prepared, len(e.records))}
	for i, sent := range e.records {
		if b.records[i], err = f.describe(sent); err != nil {
			return err
		}
	}
	if err := f.sift(b, e.descent); err != nil {
		return err
	}
	b.rows = e.Rows
	return f.handDown(ctx, b, e.descent)
}

func (f *flow) take(ctx context.Context, d delivery) (err error) {
	b, u := d.batch, d.unit
	defer b.recycle()
	defer f.reportRows(f.tally.records)
	if err := f.sift(b, u.descent); err != nil {
		return err
	}
	if f.ledger != nil {
		e := d.entry()
		for _, r := range b.records {
			// Were the window that brought it first to start over, this copy would pass for delivered.
			if f.journalsRecords() && !r.redundant {
				e.records = append(e.records, r.sent)
			}
		}
		err = f.ledger.write(e, func(rows *sink.Spool) error { return f.spool(b, rows) })
	} else if f.wanted {
		err = f.print(b)
	}
	if err != nil {
		return err
	}
	return f.handDown(ctx, b, u.descent)
}

func (d delivery) entry() *journalEntry {
	return &journalEntry{Unit: d.unit.id(), descent: d.unit.descent, Salt: d.salt, Rows: d.batch.rows, checkpoint: d.checkpoint}
}

func (f *flow) spool(b *batch, rows *sink.Spool) (err error) {
	if !f.wanted {
		return nil
	}
	if !f.merges {
		return rows.Append(b.lines, b.rows)
	}
	lines := b.lines
	for i := 0; i < len(b.records) && err == nil; i++ {
		if r := b.records[i]; r.newsTo&f.self != 0 { // one that is deleted has no lines
			err, lines = rows.Put(r.key, lines[:r.length], int(r.rows)), lines[r.length:]
		}
	}
	return err
}

// handDown counts a page, and gives the children its records, but for those that are deleted.
func (f *flow) handDown(ctx context.Context, b *batch, from descent) error {
	f.tally.pages++
	f.tally.records += int64(b.rows)
	for _, r := range b.records {
		if r.newsTo == 0 || r.deleted {
			continue
		}
		if !f.wanted {
			f.tally.records++
		}
		if len(f.below) == 0 {
			continue
		}
		p := f.asParent(r, from)
		for _, child := range f.below {
			if p.NewsTo&child.audience == 0 {
				continue
			}
			select {
			case child.inbox <- p:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return nil
}

func (f *flow) asParent(r prepared, from descent) parent {
	id := mix(from.Origin, r.id)
	var times uint64
	if r.key != nil || f.ledger != nil { // equal records without a key are data, and the journal must tell their children apart
		times = f.handed.add(id)
	}
	if r.key != nil && times > 0 { // it has changed meanwhile, and its children may have too
		r.newsTo &= f.merging
	}
	p := parent{r.sent, r.key != nil, descent{Origin: mix(id+times, r.content), Lineage: from.Lineage, NewsTo: r.newsTo}}
	if p.keyed {
		p.Lineage = mix(from.Lineage, r.id)
	}
	return p
}

// conclude takes in a unit that is whole.
func (f *flow) conclude(lineage uint64, o outcome) error {
	f.tally.lists++
	f.tally.monitor(o.Monitor)
	f.lostToken = f.lostToken || o.LostToken
	return f.watermarks.conclude(lineage, o)
}

// reportRows tells Options.Rows how far the flow's count has moved.
func (f *flow) reportRows(before int64) {
	if report := f.run.opts.Rows; report != nil {
		report(f.Name, f.tally.records-before)
	}
}
