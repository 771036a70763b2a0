package job

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

func (s *stream) keepsState() bool { return s.getsOnlyChanges() || s.merges }

func (inc *incremental) by() string { return strings.TrimSuffix(inc.Field+inc.Next, "?") }

// loadStates decides what each wanted stream goes on from.
func (r *run) loadStates() error {
	r.from = map[string]state{}
	for _, f := range r.wantedFlows() {
		if !f.keepsState() {
			continue
		}
		stored := r.states[f.Name]
		if r.replay != nil {
			stored = r.replay.stateOf(f.Name)
		}
		s, err := decodeState(stored)
		if r.full() {
			s, err = state{Empty: s.Empty}, nil
		}
		if err == nil && f.merges && s.Key != "" && s.Key != f.keyDigest() && !s.Empty {
			err = errors.New("`key` has changed since its records were published, so a merge would double them\nRun once with --full.")
		}
		if err != nil {
			return fmt.Errorf("%s: %w", f.Name, err)
		}
		f.dropUnfitMarks(s)
		r.from[f.Name] = s
	}
	return nil
}

func (f *flow) dropUnfitMarks(s state) {
	last, found := s.Reads[f.readDigest]
	switch changed := found && (last.Request != f.requestDigest || last.Base != "" && last.Base != f.baseDigest); {
	case !found && len(s.Reads) > 0:
		f.run.notice("%s: reading from the start, as there is no watermark for these variables", f.Name)
	case changed && f.merges:
		f.run.notice("%s: reading from the start, as its request has changed", f.Name)
		clear(last.Streams)
	case changed: // to start over would add every record again
		f.run.notice("%s: its request has changed, and it goes on from its watermark; --full would fetch older records too", f.Name)
	}
	for each := f; each != nil; each = each.above {
		if marks, found := last.Streams[each.Name]; found && each.incremental != nil && marks.By != each.incremental.by() {
			f.run.notice("%s: reading from the start, as `incremental` in %s has changed", f.Name, each.Name)
			delete(last.Streams, each.Name)
		}
	}
}

// loadWatermarks gives an incremental flow the marks of each wanted stream in its family.
func (f *flow) loadWatermarks() error {
	if f.incremental == nil {
		return nil
	}
	w := &f.watermarks
	*w = watermarks{inc: f.incremental, run: f.run, countsKeys: slices.Contains(f.Key, f.incremental.Field)}
	for _, each := range f.run.wantedFlows() {
		if !slices.Contains(f.family(), each.stream) {
			continue
		}
		old := f.run.from[each.Name].Reads[each.readDigest].Streams[f.Name].Marks
		w.readers = append(w.readers, &reader{each, old, map[uint64]*tracker{}})
		for _, m := range old {
			s, err := w.startAt(m)
			if w.marked = w.marked || s.marked; err != nil {
				return fmt.Errorf("%s: its watermark cannot be used: %w\nTo start over, pass --full.", f.Name, err)
			}
		}
	}
	return nil
}

// hasPublishedNothing reports whether there are no records that an empty load could remove.
func (f *flow) hasPublishedNothing() bool {
	s, _ := decodeState(f.run.states[f.Name])
	return s.Empty
}

// nextState returns what to publish with the flow's rows.
func (f *flow) nextState() ([]byte, error) {
	if !f.keepsState() {
		return nil, nil
	}
	s := state{Version: stateVersion, Empty: f.hasPublishedNothing() && f.tally.records == 0, Reads: map[string]read{}}
	if f.merges {
		s.Key = f.keyDigest()
	}
	switch {
	case !f.readsAll():
		maps.Copy(s.Reads, f.run.from[f.Name].Reads)
	case !f.merges: // the records of other variables stay, so their marks must too
		published, _ := decodeState(f.run.states[f.Name]) // --full passes over one that is damaged
		maps.Copy(s.Reads, published.Reads)
	}
	now := read{Request: f.requestDigest, Base: f.baseDigest, Streams: map[string]streamMarks{}}
	for each := f; each != nil; each = each.above {
		if each.incremental != nil {
			marks, err := each.watermarks.next(f)
			if err != nil {
				return nil, startOver(err)
			}
			now.Streams[each.Name], s.Reads[f.readDigest] = streamMarks{each.incremental.by(), marks}, now
		}
	}
	text, err := json.Marshal(s)
	if p, here := f.run.replay, f.run.states[f.Name]; p != nil && p.stateOf(f.Name) != nil && !p.Full && !bytes.Equal(here, p.stateOf(f.Name)) && !bytes.Equal(here, text) {
		// The archive may leave a gap after what is here, or put old versions over newer ones.
		f.run.notice("%s: the archive began from another watermark, so the next run reads from the start", f.Name)
		s.Reads = nil
		return json.Marshal(s)
	}
	return text, err
}
