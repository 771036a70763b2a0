package job

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ingester/ingester"
	"github.com/ingester/ingester/endpoints"
)

// A Trial is what the first page of a stream showed. It is for showing, so secrets are masked, in its Rows too.
type Trial struct {
	Stream     string
	Request    string
	StatusCode int
	Took       time.Duration
	Rows       []json.RawMessage
	Next       string // the next request; empty where the list has ended
	Evidence   string // why it has
	// The forecast, for this one list where the stream has several. Zero where there is no total.
	Total, Requests int64
	Duration        time.Duration
	Several         bool

	firstRecord json.RawMessage
}

// Try fetches one page of the one stream in opts, after the steps and one page of each of its parents.
func Try(ctx context.Context, spec Spec, opts Options) (trial Trial, err error) {
	opts.Output, opts.Limit = io.Discard, 1
	p, err := compile(spec, opts)
	if err != nil {
		return trial, err
	}
	var took atomic.Int64
	p.engine = append(p.engine, ingester.WithObserver(func(_ context.Context, e ingester.Event) {
		if e.Kind == ingester.Sent {
			took.Store(int64(e.Took))
		}
	}))
	r := newRun(p)
	wanted := slices.IndexFunc(r.flows, func(f *flow) bool { return f.wanted })
	if wanted < 0 {
		return trial, Mistakes{{Err: errors.New("the profile has no stream to test")}}
	}
	err = r.afterOpening(ctx, func(ctx context.Context) (err error) {
		trial, err = r.flows[wanted].try(ctx, &took)
		return err
	})
	return trial, p.discreet(err)
}

func (f *flow) try(ctx context.Context, took *atomic.Int64) (Trial, error) {
	u, err := f.firstUnit(ctx, took)
	if err != nil {
		return Trial{}, err
	}
	list, err := u.open(ctx)
	if err != nil {
		return Trial{}, u.maskError(err)
	}
	first := &firstPage{list: list, trial: Trial{Stream: u.String(), Several: !f.single()}, secrets: f.run.secrets}
	entries, err := ingester.From[entry](f.run.in, first).Collect(ctx)
	t := first.trial
	t.Stream, t.Evidence, t.Took = safe(f.run.secrets, t.Stream), safe(f.run.secrets, t.Evidence), time.Duration(took.Load())
	if len(entries) > 0 {
		b := entries[0].batch
		for line := range bytes.Lines(b.lines) {
			t.Rows = append(t.Rows, f.run.masked(maskJSON(u.mask, bytes.TrimSpace(line))))
		}
		if len(b.records) > 0 {
			t.firstRecord = b.records[0].sent
		}
		if t.Total = list.Total(); t.Total > 0 {
			t.Requests = (t.Total + int64(len(entries)) - 1) / int64(len(entries))
			t.Duration = f.run.forecast(t.Requests, t.Took, list.Predict(1) != nil)
		}
	}
	return t, u.maskError(err)
}

func (f *flow) firstUnit(ctx context.Context, took *atomic.Int64) (unit, error) {
	u := f.plainUnit()
	if f.above != nil {
		above, err := f.above.try(ctx, took)
		if err == nil && above.firstRecord == nil {
			err = fmt.Errorf("the first page of %s has no record to be the parent", above.Stream)
		}
		if err != nil {
			return u, err
		}
		u = f.unitFor(parent{sent: above.firstRecord})
	} else if f.ForEach.Values != nil {
		values, err := f.eachValue()
		if len(values) == 0 {
			return u, cmp.Or(err, errors.New("`for_each.values` is empty"))
		}
		u = f.unitFor(values[0])
	}
	if err := f.loadWatermarks(); err != nil {
		return u, err
	}
	u, err := u.fromWatermark()
	if f.window == nil || err != nil {
		return u, err
	}
	w, err := u.stretch()
	if err == nil {
		for span := range w.Spans() {
			return u.forSpan(span), nil
		}
	}
	return u, cmp.Or(err, errors.New("the `window` is empty"))
}

// forecast returns how long so many requests take, by whichever limit binds.
func (p *plan) forecast(requests int64, each time.Duration, overlap bool) time.Duration {
	later := requests - 1
	longest := time.Duration(later) * each
	if overlap {
		longest /= time.Duration(cmp.Or(p.Concurrency, 8))
	}
	if p.Rate.N > 0 {
		longest = max(longest, time.Duration(later)*(p.Rate.Per/time.Duration(p.Rate.N)))
	}
	for _, quota := range p.Quota {
		longest = max(longest, time.Duration(later/int64(quota.N))*quota.Per)
	}
	return each + longest
}

// firstPage is a list that stops after one page, and notes what would have come next.
type firstPage struct {
	list
	secrets *ingester.Secrets
	trial   Trial
}

func (p *firstPage) NextRequest(last *ingester.Response) (*http.Request, error) {
	req, err := p.list.NextRequest(last)
	if last == nil {
		p.trial.Request = p.show(req)
		return req, err
	}
	p.trial.StatusCode, p.trial.Next = last.StatusCode, p.show(req)
	return nil, err
}

func (p *firstPage) Predict(int) *http.Request { return nil }

func (p *firstPage) Finish() (evidence string, err error) {
	if p.trial.Next != "" {
		return "", nil
	}
	if evidence, err = p.list.Finish(); errors.Is(err, endpoints.ErrCapped) {
		evidence, err = err.Error()+", so this window would be halved", nil
	}
	p.trial.Evidence = evidence
	return evidence, err
}

func (p *firstPage) show(req *http.Request) string {
	if req == nil {
		return ""
	}
	lines := []string{req.Method + " " + p.secrets.MaskURL(req.URL)}
	for _, name := range slices.Sorted(maps.Keys(req.Header)) {
		for _, value := range req.Header[name] {
			lines = append(lines, name+": "+value)
		}
	}
	if req.GetBody != nil {
		body, _ := req.GetBody()
		if text, _ := io.ReadAll(body); len(text) > 0 {
			lines = append(lines, string(text))
		}
	}
	return safe(p.secrets, p.unit.mask(strings.Join(lines, "\n")))
}
