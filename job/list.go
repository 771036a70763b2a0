package job

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/ingester/ingester"
	"github.com/ingester/ingester/endpoints"
	"github.com/ingester/ingester/expr"
	"github.com/ingester/ingester/internal/rawjson"
	"github.com/ingester/ingester/record"
)

// A list is a unit's endpoint.
type list struct {
	*endpoints.List[entry]
	unit *unit
	*answers
}

// answers are what a list has seen of the API.
type answers struct {
	refusal *ingester.Response // the latest, if it had an error status
	passed  bool               // one has been taken for a page
}

var errTokenGone = errors.New("the sync token has expired")

func (l list) expired(resp *ingester.Response) bool {
	return resp.StatusCode == http.StatusGone && l.unit.since.marked && l.unit.incremental.Next != ""
}

func (l list) Judge(resp *ingester.Response) ingester.Verdict {
	if l.refusal = nil; resp.StatusCode >= 400 {
		l.refusal = resp
	}
	if l.expired(resp) {
		return ingester.Accept
	}
	return l.List.Judge(resp)
}

func (l list) NextRequest(last *ingester.Response) (*http.Request, error) {
	if last == nil {
		return l.List.NextRequest(nil)
	}
	l.refusal = nil
	l.unit.run.noteDate(last)
	if err := l.unit.run.keepRaw(l.unit.ctx, last, false); err != nil {
		return nil, err
	}
	if l.expired(last) {
		return nil, errTokenGone
	}
	req, err := l.List.NextRequest(last)
	l.passed = l.passed || err == nil
	return req, err
}

func (l list) Finish() (evidence string, err error) {
	if evidence, err = l.List.Finish(); err != nil {
		err = marked(err, errEndCheck)
	}
	return evidence, err
}

// Checkpoint saves the work where there is no ledger to keep it in.
func (l list) Checkpoint() []byte {
	if l.unit.ledger == nil {
		return nil
	}
	return l.List.Checkpoint()
}

func (u *unit) open(ctx context.Context) (_ list, err error) {
	if u.scope, err = u.run.runSteps(ctx, u.steps, u.scope, u.String()+", "); err != nil {
		return list{}, err
	}
	spec, err := u.spec()
	if u.ctx = ctx; err == nil && !u.addsKey {
		u.added, err = u.additions(u.scope, nil)
	}
	if err != nil {
		return list{}, fmt.Errorf("%s: %w", u, err)
	}
	return list{endpoints.New(u.Format, spec, u.convert), u, new(answers)}, nil
}

// requestForLink asks for a sync URL as it is, in the place of the stream's own request.
func (u *unit) requestForLink(link string) func(json.RawMessage) (*http.Request, error) {
	return func(json.RawMessage) (*http.Request, error) {
		if !strings.ContainsAny(link, "/?") {
			return nil, errors.New("`incremental.next` gave a token, but the request does not use ${since}")
		}
		return u.request.follow(link, u.scope)
	}
}

func (u *unit) spec() (spec endpoints.Spec, err error) {
	spec = u.list
	spec.Name = u.String()
	spec.Request = func(page json.RawMessage) (*http.Request, error) { return u.request.build(u.scope.with("page", page)) }
	paging := endpoints.PagingOf(u.Paginate)
	if link := rawjson.Text(u.since.raw); u.since.marked && u.incremental.Next != "" && (wholeURL.MatchString(link) || !u.usesSince) {
		spec.Request, paging.SizeParam = u.requestForLink(link), ""
	}
	if u.run.replay != nil {
		paging.Delay, paging.Prefetch = 0, new(false)
	}
	if paging.Prefix, err = u.paging.prefix.Text(u.scope.lookup, expr.EscapeNone); err != nil {
		return spec, err
	}
	if paging.Start != nil {
		start, err := u.paging.start.Value(u.scope.lookup)
		if paging.Start = start; err != nil {
			return spec, err
		} else if rawjson.KindOf(start) == rawjson.Null {
			paging.Start = nil
		}
	}
	if paging.ContinueAt != "" {
		target, _, err := u.run.locate(u.paging.continueAt, u.paging.continuesFromAPI, u.scope)
		if err != nil {
			return spec, err
		}
		paging.ContinueAt = target.String()
	}
	spec.Paginate = paging.As(u.Paginate)
	return spec, nil
}

func (s *stream) additions(in *scope, members []record.Member) ([]record.Member, error) {
	for _, a := range s.add {
		value, err := a.value.Value(in.lookup)
		if err != nil {
			return nil, fmt.Errorf("`add: %s`: %w", a.name, err)
		}
		members = append(members, record.Member{Name: a.name, Value: value})
	}
	return members, nil
}
