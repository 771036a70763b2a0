package main

import (
	"context"
	"flag"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ingester/ingester/ingestertest"
	"github.com/ingester/ingester/internal/footprint"
)

var daemonRuns = flag.Int("daemon-runs", 200, "how many runs the daemon of TestADaemonLeaksNothing makes")

func entriesIn(dir string) (n int) {
	_ = filepath.WalkDir(dir, func(string, fs.DirEntry, error) error { n++; return nil })
	return n
}

// It is not parallel, as it measures the whole process.
func TestADaemonLeaksNothing(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // a finalizer would close what a run forgets
	dir := t.TempDir()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var runs, requests, published atomic.Int64
	samples := make(chan footprint.Footprint, 2)
	warm := int64(*daemonRuns / 6)
	api := ingestertest.New(ingestertest.Config{Records: ingestertest.Records(1, 4), Style: ingestertest.Page, Size: 2, Total: true})
	faults := append(ingestertest.Passing(), ingestertest.BrokenBody, ingestertest.HTMLPage)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/login": // each run's first request, so the last has ended
			run := runs.Add(1)
			if run == warm || run == int64(*daemonRuns) {
				samples <- footprint.Take(entriesIn(dir))
			} else if run%200 == 0 {
				runtime.GC()
			}
			if run == int64(*daemonRuns) {
				stop()
			}
			fmt.Fprintf(w, `{"token": "token-of-run-%d"}`, run)
		case "/done":
			published.Add(1)
			fmt.Fprint(w, "{}")
		default:
			var at map[int]ingestertest.Fault
			if n := int(requests.Add(1)); n%13 == 0 {
				at = map[int]ingestertest.Fault{1: faults[n/13%len(faults)]}
			}
			ingestertest.Faults{At: at}.Wrap(api).ServeHTTP(w, r)
		}
	}))
	defer server.Close()
	path := filepath.Join(t.TempDir(), "shop.yaml")
	if err := os.WriteFile(path, []byte("base_url: "+server.URL+`
retry: {attempts: 1}
steps: [{path: login, set: {token: token}}]
after: [{path: done}]
headers: {Authorization: "Bearer ${token}"}
defaults: {records: data, total: total, key: id, paginate: {style: page, param: page}}
streams:
  orders: {path: orders}
  notes: {for_each: {stream: orders}, path: "notes/${parent.id}"}
`), 0o600); err != nil {
		t.Fatal(err)
	}
	complaints, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	if err != nil {
		t.Fatal(err)
	}
	defer func(stderr *os.File) { os.Stderr = stderr; complaints.Close() }(os.Stderr)
	os.Stderr = complaints

	defer time.AfterFunc(time.Duration(*daemonRuns)*time.Second/2, stop).Stop()
	daemon := newRootCommand()
	daemon.SetArgs([]string{"run", path, "--to", dir, "--every", "1ms", "--metrics", "127.0.0.1:0"})
	daemon.SilenceErrors, daemon.SilenceUsage = true, true
	if err := daemon.ExecuteContext(ctx); len(samples) < 2 {
		t.Fatalf("it ended after %d runs: %v", runs.Load(), err)
	}
	early, late := <-samples, <-samples
	t.Logf("%d of %d runs published; run %d held %+v, and the last %+v", published.Load(), runs.Load(), warm, early, late)
	if share := float64(published.Load()) / float64(runs.Load()); share < 0.1 || share > 0.9 {
		t.Error("runs must both fail and succeed")
	}
	const slack = 20 // connections that are closing, and the files of a run that failed
	if late.Goroutines > early.Goroutines+slack || late.Descriptors > early.Descriptors+slack || late.Files > early.Files+slack || late.Heap > early.Heap+200<<10 {
		t.Error("the daemon holds more and more")
	}
}
