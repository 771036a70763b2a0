package job

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/ingester/ingester/expr"
	"github.com/ingester/ingester/internal/origin"
	"github.com/ingester/ingester/internal/rawjson"
)

var (
	wholeURL      = regexp.MustCompile(`(?i)^https?://[^/?]*`)
	anyScheme     = regexp.MustCompile(`^\w+://`)
	schemeAndHost = regexp.MustCompile(`^[^/?]*://[^/?]*`)
	unsendable    = regexp.MustCompile(`[^!-~]+`)
	placeholder   = regexp.MustCompile(`\$\{[^}]*\}`)
)

// target compiles a path, and reports whether a value from the API can decide its origin.
func (n names) target(at place, path string) (t expr.Template, fromData bool) {
	t = n.text(at, path)
	_, lone := t.Lone()
	head := wholeURL.FindString(path)
	at.refuse(n.plan.BaseURL == "" && head == "" && !lone, "it needs `base_url`, or must be a whole URL")
	if blanked := placeholder.ReplaceAllString(path, "1"); anyScheme.MatchString(path) {
		_, err := parseWholeURL(blanked)
		at.check(err)
	} else {
		_, err := parseURL("/" + strings.TrimLeft(blanked, "/"))
		at.check(err)
	}
	if n.plan.BaseURL == "" && head != "" && n.plan.baseURL.String() == "" {
		n.plan.baseURL, _ = expr.ParseTemplate(head) // the first whole URL's origin stands in
	}
	const fromTheAPI = "\x00"
	outline, _ := t.Text(func(name string) (json.RawMessage, error) { // every placeholder has text
		if n.sourceOf(name) == fromAPI {
			return rawjson.AppendQuote(nil, fromTheAPI), nil
		}
		return json.RawMessage("1"), nil
	}, expr.EscapeNone)
	if !lone {
		outline = schemeAndHost.FindString(outline)
	}
	return t, strings.Contains(outline, fromTheAPI)
}

// base returns BaseURL, which may use what a login has set.
func (p *plan) base() (*url.URL, error) {
	text, err := p.baseURL.Text(p.root.lookup, expr.EscapeNone)
	if err != nil {
		return nil, fmt.Errorf("`base_url`: %w", err)
	}
	u, err := parseWholeURL(text)
	if err != nil {
		return nil, fmt.Errorf("`base_url`: %w", err)
	}
	return u, nil
}

// parseURL keeps the URL, which may hold a secret, out of its error.
func parseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil && strings.Contains(text, "@") {
		return nil, errors.New("it is no URL\nIn a password, write / as %2F, ? as %3F, # as %23 and % as %25, or use `auth.basic`.")
	} else if err != nil {
		return nil, fmt.Errorf("it is no URL: %w", errors.Unwrap(err))
	}
	return u, nil
}

func parseWholeURL(text string) (*url.URL, error) {
	if !wholeURL.MatchString(text) {
		return nil, errors.New("it must start with https:// or http://")
	}
	u, err := parseURL(text)
	if err == nil && u.Hostname() == "" {
		return nil, errors.New("it names no host")
	}
	return u, err
}

// A reach says which of the profile's and the request's own headers and query a URL gets.
type reach int

const (
	home      reach = iota // all
	followed               // a URL from the API, on the profile's origin: no further query but the request's own
	elsewhere              // another origin that the profile names: the request's own
	abroad                 // another origin that the API names: none
)

// locate returns the URL for a path, with the profile's query where that belongs.
func (p *plan) locate(path expr.Template, fromData bool, s *scope) (*url.URL, reach, error) {
	escape := expr.EscapeURL
	if name, lone := path.Lone(); lone {
		value, _ := s.lookup(name)
		if text := rawjson.Text(value); !fromData || wholeURL.MatchString(text) || strings.HasPrefix(text, "/") {
			escape = expr.EscapeNone
		}
	}
	text, err := path.Text(s.lookup, escape)
	if err != nil {
		return nil, 0, fmt.Errorf("`path`: %w", err)
	}
	base, err := p.base()
	isURL := wholeURL.MatchString(text) || fromData && escape == expr.EscapeNone
	if err != nil && (!isURL || fromData) {
		return nil, 0, err
	}
	if !isURL {
		rest, query, _ := strings.Cut(text, "?")
		whole := *base
		whole.RawQuery, whole.Fragment = "", ""
		if text = whole.String(); rest != "" {
			text = strings.TrimRight(text, "/") + "/" + strings.TrimLeft(rest, "/")
		}
		text += "?" + query
	}
	u, err := parseURL(text)
	if err != nil {
		return nil, 0, fmt.Errorf("`path`: %w", err)
	}
	u.RawQuery = unsendable.ReplaceAllStringFunc(u.RawQuery, origin.Escape)
	if u.ForceQuery = false; base == nil {
		return u, elsewhere, nil
	}
	if fromData && isURL {
		if !u.IsAbs() {
			u = base.ResolveReference(u)
		}
		u = origin.Upgrade(u, base)
	}
	switch same := origin.Of(u) == origin.Of(base); {
	case !same && !fromData:
		return u, elsewhere, nil
	case !same && slices.Contains(p.allowed, origin.Of(u)):
		return u, abroad, nil
	case !same:
		return nil, 0, origin.Foreign(u, base)
	}
	if u.User = cmp.Or(u.User, base.User); fromData && isURL {
		return u, followed, nil
	}
	own := u.RawQuery
	if u.RawQuery, err = encode(base.RawQuery, p.query, s); own != "" {
		shared := origin.Without(u.RawQuery, func(p origin.Param) bool { return origin.Set(own, p.Name) != own })
		u.RawQuery = strings.TrimPrefix(shared+"&"+own, "&")
	}
	return u, home, err
}
