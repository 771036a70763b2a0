package ingester

import (
	"cmp"
	"context"
	"errors"
	"net/http"
)

// Do sends one request as a stream would, and returns its 2xx response.
func (in *Ingester) Do(ctx context.Context, req *http.Request) (*Response, error) {
	one := &single{req: req}
	if _, err := From(in, one).Collect(ctx); one.resp == nil {
		return nil, cmp.Or(err, errors.New("the request is nil"))
	}
	return one.resp, nil
}

// single keeps its response itself, as a stream delivers nothing once its context has ended.
type single struct {
	req  *http.Request
	resp *Response
}

func (s *single) NextRequest(last *Response) (*http.Request, error) {
	if s.resp = last; last != nil {
		return nil, nil
	}
	return s.req, nil
}

func (*single) Parse(resp *Response) ([]*Response, error) { return []*Response{resp}, nil }
