package docs_test

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
)

// An exchange is a request that must come, and its answer.
type exchange struct {
	ask    string // the method, the decoded URL, and then any Authorization and body
	status int    // 200 by default
	next   string // for a Link header
	body   string
}

// api starts a server in the place of api.example.org, which must get these requests, each once, and no others.
func (r *reader) api(exchanges ...exchange) string {
	server := httptest.NewServer(r.expect(exchanges...))
	r.Cleanup(server.Close)
	r.standIn("https://api.example.org", server.URL)
	return server.URL
}

func (r *reader) expect(exchanges ...exchange) http.Handler {
	var mu sync.Mutex
	r.Cleanup(func() {
		if len(exchanges) > 0 && !r.Skipped() && !r.Failed() {
			r.Errorf("nothing asked for %+v", exchanges)
		}
	})
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		target, _ := url.QueryUnescape(req.RequestURI) // a bad one is empty, and matches nothing
		body, _ := io.ReadAll(req.Body)
		ask := strings.Join(strings.Fields(fmt.Sprintln(req.Method, target, req.Header.Get("Authorization"), string(body))), " ")
		mu.Lock()
		defer mu.Unlock()
		i := slices.IndexFunc(exchanges, func(e exchange) bool { return e.ask == ask })
		if i < 0 {
			r.Errorf("the API did not expect %s", ask)
			w.WriteHeader(http.StatusTeapot)
			return
		}
		e := exchanges[i]
		exchanges = slices.Delete(exchanges, i, i+1)
		if e.next != "" {
			w.Header().Set("Link", "<"+e.next+`>; rel="next"`)
		}
		w.WriteHeader(cmp.Or(e.status, http.StatusOK))
		fmt.Fprint(w, e.body)
	})
}
