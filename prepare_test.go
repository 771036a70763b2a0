package ingester_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ingester/ingester"
)

// A preparing list takes 10 ms to prepare a page, and 10 ms more to decide on it.
type preparing struct{ glancing }

func (preparing) Prepare(resp *ingester.Response) any {
	time.Sleep(10 * ms)
	return string(resp.Body)
}

func prepared(l *list) preparing {
	l.onNext = func(resp *ingester.Response) error {
		if time.Sleep(10 * ms); resp.Note != string(resp.Body) {
			return fmt.Errorf("the body %s has the note %v", resp.Body, resp.Note)
		}
		return nil
	}
	return preparing{glancing{list: l}}
}

type panicking struct{ glancing }

func (panicking) Prepare(resp *ingester.Response) any {
	if resp.URL.Query().Get("page") == "3" {
		panic("on the third page")
	}
	return nil
}

func TestPrepare(t *testing.T) {
	bubble(t, "one page is prepared while another is decided on", func(t *testing.T) {
		_, in := serve(numbers)
		start := time.Now()
		delivers(t, in, prepared(pages(10)), 10)
		equal(t, "time", time.Since(start), 110*ms)
	})
	bubble(t, "each attempt has its own note", func(t *testing.T) {
		_, in := serve(troubled(2, status(500, "")))
		delivers(t, in, prepared(pages(4)), 4)
	})
	bubble(t, "a panic surfaces in the loop", func(t *testing.T) {
		_, in := serve(numbers)
		defer func() {
			if caught := fmt.Sprint(recover()); !strings.Contains(caught, "on the third page") {
				t.Errorf("caught %s", caught)
			}
		}()
		_, _ = from(in, panicking{glancing{list: pages(5)}}).Collect(t.Context())
	})
}
