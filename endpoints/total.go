package endpoints

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/ingester/ingester/internal/errordoc"
	"github.com/ingester/ingester/internal/rawjson"
)

// A total is what a page says of the length of the whole list.
type total struct {
	N        int64  `json:"n"`
	Source   string `json:"source"` // its path; empty where there is no total
	Declared bool   `json:"declared,omitzero"`
	AtLeast  bool   `json:"at_least,omitzero"` // a lower bound
}

func (t total) known() bool { return t.Source != "" }

// exact totals can show that a list has moved.
func (t total) exact() bool { return t.known() && !t.AtLeast }

// proves says that reaching the total may end the list. A guess never cuts one short.
func (t total) proves() bool { return t.Declared && !t.AtLeast }

func readTotal(l *pager, pg *page) (err error) {
	if l.total.IsZero() {
		pg.total = l.undeclaredTotal(pg)
	} else {
		pg.total, err = l.declaredTotal(pg)
	}
	// A server that counts with its query has no count to give past the end.
	if pg.total.N == 0 && pg.length == 0 && l.Received > 0 {
		pg.total = total{}
	}
	return err
}

func (l *pager) declaredTotal(pg *page) (total, error) {
	value := l.find(pg, l.total)
	name, _ := l.total.Header()
	if strings.EqualFold(name, "Content-Range") && value != nil {
		value = rangeTotal(rawjson.Text(value))
	}
	n, ok := wholeNumber(value)
	switch text := rawjson.Text(value); {
	case ok:
		t := total{N: n, Source: l.total.String(), Declared: true}
		if dotted, ok := l.total.Place(); ok {
			t.AtLeast = lowerBound(rawjson.Find(pg.root, parentOf(dotted)))
		}
		return t, nil
	case value == nil && l.At.Index == 0 && !l.total.Optional() && pg.StatusCode != http.StatusNoContent:
		return total{}, notFound("total", l.total, pg)
	case value == nil, text == "null", text == "unknown", text == "*", text == "-1":
		return total{}, nil
	}
	return total{}, fmt.Errorf("`total: %s` finds %s, which is no count", l.total, errordoc.Excerpt(value))
}

var totalNames = []string{"count", "total", "totalcount", "totalresults", "totalsize", "recordcount", "numbermatched", "odata.count"}

// undeclaredTotal returns the largest of the numbers that look like a total, as the others may count a page.
func (l *pager) undeclaredTotal(pg *page) (largest total) {
	consider := func(source string, value json.RawMessage, parent json.RawMessage) {
		n, ok := wholeNumber(value)
		inBody := parent != nil
		ownLength := inBody && n == int64(pg.length) && (l.LatestTotal.Source != source || l.LatestTotal.N != n)
		if ok && !ownLength && (!largest.known() || n > largest.N) && !l.ignores(source) {
			largest = total{N: n, Source: source, AtLeast: lowerBound(parent)}
		}
	}
	consider("header:x-total-count", []byte(pg.Header.Get("X-Total-Count")), nil)
	if span := pg.Header.Get("Content-Range"); !strings.HasPrefix(span, "bytes") {
		consider("header:content-range", rangeTotal(span), nil)
	}
	for _, place := range l.totalPlaces(pg) {
		parent := rawjson.Find(pg.envelope, place)
		for quoted, value := range rawjson.Members(parent) {
			if kind := rawjson.KindOf(value); kind < rawjson.Number || kind == rawjson.Array || !slices.Contains(totalNames, fold(quoted)) {
				continue
			}
			source := join(place, rawjson.Text(quoted))
			if consider(source, value, parent); rawjson.Find(value, "relation") != nil {
				consider(source+".value", rawjson.Find(value, "value"), value) // Elasticsearch
			}
		}
	}
	return largest
}

// totalPlaces are the objects that a total is looked for in: the root, the one with the records, and their meta and pagination.
func (l *pager) totalPlaces(pg *page) []string {
	if len(pg.envelope) <= len("[]") {
		return nil
	}
	places := []string{"", "meta", "pagination", "meta.pagination"}
	lead := l.records.Lead()
	beside := parentOf(lead)
	if l.format == FormatXML {
		root, _, _ := strings.Cut(lead, ".")
		places = []string{root, root + ".meta", root + ".pagination"}
	}
	if rawjson.KindOf(pg.envelope) == rawjson.Array && beside == "" {
		beside = "0" // a pair of facts and records
	}
	if beside != places[0] {
		places = append(places, beside, beside+".meta", beside+".pagination")
	}
	return places
}

func lowerBound(parent json.RawMessage) bool {
	return string(rawjson.Find(parent, "relation")) == `"gte"`
}

func rangeTotal(contentRange string) json.RawMessage {
	_, count, _ := strings.Cut(contentRange, "/")
	return json.RawMessage(count)
}

func wholeNumber(value json.RawMessage) (int64, bool) {
	if len(value) == 0 || len(value) > 24 {
		return 0, false
	}
	n, err := strconv.ParseInt(strings.TrimSuffix(strings.TrimSpace(rawjson.Text(value)), ".0"), 10, 64)
	return n, err == nil && n >= 0
}
