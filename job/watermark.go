package job

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/ingester/ingester/internal/rawjson"
)

// watermarks say how far an incremental flow's lists have been read, for each wanted stream in its family.
// So a parent that is run without a child passes no records for that child.
type watermarks struct {
	inc        *incremental
	run        *run
	readers    []*reader
	countsKeys bool // the field is part of the key
	marked     bool // some list goes on from an earlier run

	records, found, older int64
}

// A reader is one wanted stream's marks. old is only read while the flow runs; trackers belong to its goroutine.
type reader struct {
	*flow
	old      map[uint64]mark
	trackers map[uint64]*tracker
}

// A start is where one list is read from.
type start struct {
	stamp            // its raw value is ${since}, and nil where there is nothing yet
	marked bool      // it comes from an earlier run
	now    time.Time // what a `start` such as -30d counts from
}

// A tracker follows one list's watermark.
type tracker struct {
	from         start
	token        string
	last, latest stamp // the watermark, and the greatest value since
	settled      stamp // the greatest count known to be from before the list's first answer
	pages        int
	unordered    bool
	before       map[uint64]edgeRecord // the last run's edge
	edge         map[uint64]edgeRecord
	pruneAt      int
}

func (s *stream) hasWatermarkField() bool { return s.incremental != nil && s.incremental.Field != "" }

func (w *watermarks) startAt(m mark) (s start, err error) {
	s.now, s.marked = cmp.Or(m.Began, w.run.epoch.Now), m.Value != nil || m.Token != ""
	switch {
	case m.Token != "":
		s.raw, err = w.run.secrets.Unseal([]byte(m.Token))
	case m.Value != nil:
		if s.stamp, err = w.inc.read(m.Value); err == nil {
			s.stamp, err = w.inc.since(s.stamp)
		}
	case w.inc.Next == "":
		s.stamp, err = w.inc.first(s.now)
	case w.inc.start != "":
		s.raw = rawjson.AppendQuote(nil, w.inc.start)
	}
	return s, err
}

// starts returns where each reader would have a list read from, the earliest first.
func (w *watermarks) starts(lineage uint64) (all []start, _ error) {
	for _, r := range w.readers {
		s, err := w.startAt(r.old[lineage])
		if err != nil {
			return nil, err
		}
		all = append(all, s)
	}
	if w.inc.Next == "" {
		slices.SortFunc(all, func(a, b start) int {
			if a.raw == nil || b.raw == nil {
				return len(a.raw) - len(b.raw)
			}
			return cmp.Or(cmp.Compare(a.order, b.order), a.compareAlike(b.stamp))
		})
	}
	return all, nil
}

func (w *watermarks) tracker(r *reader, lineage uint64) (t *tracker, err error) {
	if t = r.trackers[lineage]; t != nil {
		return t, nil
	}
	old := r.old[lineage]
	t = &tracker{token: old.Token, before: unpackEdge(old.Edge)}
	r.trackers[lineage], t.edge = t, maps.Clone(t.before)
	maps.DeleteFunc(t.edge, func(_ uint64, e edgeRecord) bool { return math.IsInf(e.order, 1) }) // those stay only while they are sent
	if t.from, err = w.startAt(old); err == nil {
		t.last, err = w.inc.read(old.Value)
	}
	if err == nil {
		t.settled, err = w.inc.read(old.Seen)
	}
	return t, err
}

// turnPage is called before the records of each of a list's pages.
func (w *watermarks) turnPage(lineage uint64) error {
	for _, r := range w.readers {
		t, err := w.tracker(r, lineage)
		if err != nil {
			return err
		}
		if t.pages++; t.pages == 2 {
			t.settled = greater(t.settled, t.latest)
		}
	}
	return nil
}

// sift follows a record, and returns the readers whose earlier runs have not dealt with it.
func (w *watermarks) sift(lineage uint64, record *prepared) (newsTo audience, _ error) {
	s, older := record.stamp, true
	if w.records++; s.raw != nil {
		w.found++
	}
	for _, r := range w.readers {
		t, err := w.tracker(r, lineage)
		if err != nil {
			return 0, err
		}
		for _, other := range []stamp{t.from.stamp, t.latest} {
			if s.raw != nil && other.raw != nil && other.isTime() != s.isTime() {
				return 0, fmt.Errorf("`incremental.field` has %s, which cannot be compared with %s\nIf both are times, set `incremental.format`.", s.raw, other.raw)
			}
		}
		if s.raw != nil && t.from.raw != nil && s.compare(t.from.stamp) < 0 {
			continue
		}
		if older = false; t.isNews(record, r.merges) {
			newsTo |= r.self
		}
		if len(t.edge) > t.pruneAt {
			if _, err := w.advance(t); err != nil {
				return 0, err
			}
			t.pruneAt = 2*len(t.edge) + 1024
		}
	}
	if older {
		w.older++
	}
	return newsTo, nil
}

// isNews notes a record. A merge holds one version of each key; elsewhere each version is a record of its own.
func (t *tracker) isNews(r *prepared, merges bool) bool {
	id, order := r.id, math.Inf(1)
	if r.stamp.raw != nil {
		if order = r.stamp.order; t.latest.raw == nil || r.stamp.compare(t.latest) > 0 {
			t.latest = r.stamp
		} else if r.stamp.compare(t.latest) < 0 {
			t.unordered = true
		}
	}
	if !merges {
		id = mix(id, math.Float64bits(order))
	}
	before, met := t.before[id]
	if t.edge[id] = (edgeRecord{r.content, order}); met && before.content == r.content {
		return false
	}
	delete(t.before, id) // were it to change back, that would be news too
	return true
}

// advance returns the watermark as it would be now, and forgets the records that the next run will not be sent.
// It never passes the server's clock at the run's first answer, as a record may change behind the reader.
func (w *watermarks) advance(t *tracker) (next stamp, err error) {
	if next = t.latest; !next.isTime() {
		next = w.safeCount(t)
	}
	if date := w.run.currentEpoch().Date; next.isTime() && next.instant.After(date) {
		if next, err = w.inc.rewritten(date, next); err != nil {
			return next, err
		}
	}
	if next = greater(next, t.last); next.raw == nil {
		return next, nil
	}
	from, err := w.inc.since(next)
	maps.DeleteFunc(t.edge, func(_ uint64, r edgeRecord) bool { return r.order < from.order })
	return next, err
}

// safeCount does for a field that counts what the server's clock does for times. A count on a later
// page may be younger than a change behind the reader, so it becomes the watermark only after the next run.
// That is spared a key, which never changes, and a first load that comes in order, which would all be read twice.
func (w *watermarks) safeCount(t *tracker) stamp {
	if t.pages < 2 || w.countsKeys || !t.from.marked && !t.unordered {
		t.settled = greater(t.settled, t.latest)
	}
	return t.settled
}

func greater(a, b stamp) stamp {
	if a.raw == nil || b.raw != nil && b.compare(a) > 0 {
		return b
	}
	return a
}

// conclude takes in a list that is whole.
func (w *watermarks) conclude(lineage uint64, o outcome) error {
	for _, r := range w.readers {
		t, err := w.tracker(r, lineage)
		if err != nil {
			return err
		}
		if o.Token != "" || o.LostToken {
			t.token = string(w.run.secrets.Seal([]byte(o.Token)))
		}
	}
	return nil
}

func (w *watermarks) fieldWasFound() error {
	if w.records > 0 && w.found == 0 && !w.marked && !w.inc.field.Optional() {
		return fmt.Errorf("`incremental.field: %s` finds nothing in any record\nCorrect the path.", w.inc.Field)
	}
	return nil
}

// next returns a wanted stream's marks after the run. Those of the lists that it did not read stay.
func (w *watermarks) next(of *flow) (map[uint64]mark, error) {
	r := w.readers[slices.IndexFunc(w.readers, func(r *reader) bool { return r.flow == of })]
	marks := map[uint64]mark{}
	maps.Copy(marks, r.old)
	for lineage, t := range r.trackers {
		next, err := w.advance(t)
		if err != nil {
			return nil, err
		}
		m := mark{Value: next.raw, Token: t.token, Edge: packEdge(t.edge)}
		if !next.isTime() && t.latest.raw != nil && (next.raw == nil || t.latest.compare(next) > 0) {
			m.Seen = t.latest.raw
		}
		if m.Value == nil && w.inc.Next == "" {
			m.Began = t.from.now
		}
		marks[lineage] = m
	}
	return marks, nil
}
