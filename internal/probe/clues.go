package probe

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ingester/ingester/endpoints"
	"github.com/ingester/ingester/internal/link"
	"github.com/ingester/ingester/internal/rawjson"
)

// A clue is a value in the envelope or a header. A run heeds only the names that can
// mean nothing else. A probe can heed many more, as it tries out what they suggest.
type clue struct {
	endpoints.Clue
	label string // its name as written
	whole string // all its steps, folded
}

var separators = strings.NewReplacer("_", "", "-", "", "@", "", "$", "", "[", "", "]", "", ".", "")

// fold makes names match whatever their case and punctuation.
func fold(name string) string { return separators.Replace(strings.ToLower(name)) }

var (
	totalName   = regexp.MustCompile(`^(total(count|entries|elements|items|records?|recordcount|rows|hits|results?|resultcount)?|wptotal|nbhits|numfound)$`)
	pagesName   = regexp.MustCompile(`^((wp)?totalpages|pages|pagecount|lastpage|n(b|um)pages)$`)
	moreName    = regexp.MustCompile(`^((has)?more(pages|items|results|records|data|available)?|hasnext|(is)?truncated)$`)
	lastName    = regexp.MustCompile(`^(done|(is)?last(page)?)$`)
	tokenName   = regexp.MustCompile(`(cursor|cursormark|marker|bookmark|locator|scrollid|continuation|continue|(page|paging|pagination|continuation|skip|resumption)token)$|^(starting|start|page)after$`)
	backward    = regexp.MustCompile(`prev|before|startcursor|self|first|sync|delta`)
	namesURL    = regexp.MustCompile(`^next$|url|uri|link|href|path`)
	pagingPlace = regexp.MustCompile(`cursor|pag(e|ing|ination)`)
	pageName    = regexp.MustCompile(`^(current)?(page|pg)(number|num|no|nr|index)?$|^p$`)
	offsetName  = regexp.MustCompile(`^(page|result)?offset$|^(skip|from|start(at|index|row|record|position)?)$`)
	sizeName    = regexp.MustCompile(`^(page)?(limit|size)$|^(items|results)?perpage$|^(maxresults|top|take|rows)$`)
)

func isToken(name string) bool {
	name = fold(name)
	return tokenName.MatchString(name) || strings.HasPrefix(name, "next")
}

// cluesIn returns a page's clues, the shallowest first.
func cluesIn(b endpoints.Batch) (clues []clue) {
	for _, known := range b.Clues() {
		steps := strings.Split(known.Path, ".")
		c := clue{Clue: known, label: steps[len(steps)-1], whole: fold(known.Path)}
		if !c.Total {
			c.Path, c.Name = pathTo(steps...), fold(c.label)
		}
		clues = append(clues, c)
	}
	slices.SortStableFunc(clues, func(a, b clue) int { return strings.Count(a.Path, ".") - strings.Count(b.Path, ".") })
	header := b.Response.Header
	for _, name := range slices.Sorted(maps.Keys(header)) {
		c := clue{label: strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(name), "x-"), "pagination-")}
		c.Path, c.Value = "header:"+name, rawjson.AppendQuote(nil, header.Get(name))
		c.Name, c.whole = fold(c.label), fold(c.label)
		clues = append(clues, c)
	}
	return clues
}

func (c clue) text() string { return rawjson.Text(c.Value) }

func (c clue) number() (int, bool) {
	n, err := strconv.Atoi(c.text())
	return n, err == nil
}

func (c clue) blank() bool { return rawjson.Blank(c.Value) || c.text() == "null" }

func (c clue) isURL() bool { return urlStart.MatchString(c.text()) }

var urlStart = regexp.MustCompile(`^(https?://|/|[\w./-]*\?)`)

// flag reads a clue that says whether more follows.
func (c clue) flag() (saysMore, ok bool) {
	value, err := strconv.ParseBool(c.text())
	_, numeric := c.number()
	switch {
	case err != nil:
	case c.MoreIf != nil:
		return value == *c.MoreIf, true
	case moreName.MatchString(c.Name):
		return value, true
	case lastName.MatchString(c.Name) && !numeric:
		return !value, true
	}
	return false, false
}

// points reports whether a clue's name is that of a way to the next page.
func (c clue) points() bool {
	_, isFlag := c.flag()
	_, numeric := c.number()
	if kind := rawjson.KindOf(c.Value); kind >= rawjson.Array || kind == rawjson.Bool || isFlag || backward.MatchString(c.whole) {
		return false
	}
	inNext := strings.Contains(strings.TrimSuffix(c.whole, c.Name), "next")
	return c.NextPage || tokenName.MatchString(c.Name) || nextName.MatchString(c.Name) ||
		inNext && (c.isURL() || slices.Contains([]string{"token", "offset", "page", "id"}, c.Name)) ||
		strings.HasPrefix(c.Name, "after") || c.Name == "offset" && !numeric && !c.blank() ||
		c.Name == "token" && pagingPlace.MatchString(c.whole)
}

// nextName leaves out names such as next_update.
var nextName = regexp.MustCompile(`^next(page|records|results)?(token|url|uri|link|href|path|offset|key|id|maxid|start|startat|pagestart|batch|number|position)?$`)

// total returns the clue that counts the whole list. One that equals the page's length may count the page.
func (pg page) total() (clue, int) {
	for _, c := range pg.clues {
		if n, ok := c.number(); ok && n > len(pg.records) && (c.Total || totalName.MatchString(c.Name)) {
			return c, n
		}
	}
	return clue{}, 0
}

// zeroTotal returns the clue that counts an empty list. One that is named count may be the page's.
func (pg page) zeroTotal() (clue, bool) {
	for _, c := range pg.clues {
		if c.text() == "0" && len(pg.records) == 0 && totalName.MatchString(fold(c.label)) {
			return c, true
		}
	}
	return clue{}, false
}

// willTellOfMore reports whether an empty page has a total or a flag, which fails a run once the list outgrows a page.
func (pg page) willTellOfMore() bool {
	_, counts := pg.zeroTotal()
	flag, saysMore := pg.flag()
	value, _ := strconv.ParseBool(flag.text())
	return counts || flag.Path != "" && value == saysMore
}

// flag returns the clue that says whether more follows.
func (pg page) flag() (flag clue, saysMore bool) {
	for _, c := range pg.clues {
		if saysMore, ok := c.flag(); ok {
			return c, saysMore
		}
	}
	return clue{}, false
}

// promise says how a page tells of further records, or returns "".
func (pg page) promise() string {
	if c, n := pg.total(); n > 0 {
		return fmt.Sprintf("%s is %d", c.Path, n)
	}
	if flag, saysMore := pg.flag(); saysMore {
		return fmt.Sprintf("%s is %s", flag.Path, flag.text())
	}
	for _, c := range pg.clues {
		if n, _ := c.number(); pagesName.MatchString(c.Name) && n > 1 {
			return fmt.Sprintf("%s is %d", c.Path, n)
		}
	}
	return ""
}

// signOfMore is promise, or else a pointer that no flag denies.
func (pg page) signOfMore() string {
	if flag, _ := pg.flag(); flag.Path != "" || pg.promise() != "" {
		return pg.promise()
	}
	if _, ok := link.Next(pg.header["Link"]); ok {
		return "the Link header points to a next page"
	}
	for _, c := range pg.clues {
		if c.points() && !c.blank() || c.Name == "rel" && c.text() == "next" {
			return c.Path + " points to a next page"
		}
	}
	return ""
}
