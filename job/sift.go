package job

import "fmt"

// An audience is a set of the wanted streams in one family. Each has its
// own watermarks, so a record may be news to a child and not to its own stream.
type audience uint64

// A sighting is the version of a record that the stream's windows have brought so far.
type sighting struct {
	content uint64
	window  int64
}

// sift decides whom each record is news to, and takes the rows of the others out of the batch.
func (f *flow) sift(b *batch, d descent) (err error) {
	if f.incremental != nil { // its own watermarks say, whoever its parent was news to
		d.NewsTo = f.audience
	}
	if f.hasWatermarkField() {
		if err := f.watermarks.turnPage(d.Lineage); err != nil {
			return startOver(fmt.Errorf("%s: %w", f.Name, err))
		}
	}
	from, to := 0, 0
	for i := range b.records {
		r := &b.records[i]
		if r.redundant = f.dropsRepeats() && f.metBefore(r, d); !r.redundant {
			r.newsTo = d.NewsTo
		}
		if !r.redundant && f.hasWatermarkField() {
			if r.newsTo, err = f.watermarks.sift(d.Lineage, r); err != nil {
				return startOver(fmt.Errorf("%s: %w", f.Name, err))
			}
		}
		length := int(r.length)
		if r.newsTo&f.self == 0 {
			b.rows -= int(r.rows)
		} else if to += length; to < from+length {
			copy(b.lines[to-length:], b.lines[from:from+length])
		}
		from += length
	}
	if len(b.records) > 0 {
		b.lines = b.lines[:to]
	}
	return nil
}

// metBefore reports whether another window has brought this record or, for
// a merge, a later version of it. Windows end in any order, and the later must win.
func (f *flow) metBefore(r *prepared, d descent) bool {
	id := mix(d.Origin, r.id)
	last, met := f.met[id]
	superseded := met && f.merges && last.window > d.Window
	if !superseded {
		f.met[id] = sighting{r.content, d.Window}
	}
	return superseded || met && last.content == r.content
}
