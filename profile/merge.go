package profile

import (
	"slices"

	"github.com/ingester/ingester/internal/rawjson"
)

// withDefaults returns a profile in which each stream has the keys of `defaults`.
func withDefaults(root *node) *node {
	defaults, streams := root.child("defaults"), root.child("streams")
	root = root.without("defaults")
	if defaults == nil || streams == nil || streams.kind != rawjson.Object || defaults.kind != rawjson.Object {
		return root
	}
	filled := *streams
	filled.children = slices.Clone(streams.children)
	root.children[slices.Index(root.children, streams)] = &filled
	for i, stream := range streams.children {
		if stream.unsets {
			continue
		}
		own := *stream
		if own.kind == rawjson.Null {
			own.kind = rawjson.Object
		}
		filled.children[i] = overlay("", defaults.suitedTo(&own), &own)
	}
	return root
}

// overlay returns top over base, which stand at key. Maps merge, but not those whose keys make sense only together.
func overlay(key string, base, top *node) *node {
	if base == nil {
		return top
	}
	if top.kind == rawjson.Null {
		unsetting := *top
		unsetting.unsets = true
		return &unsetting
	}
	if key == "paginate" {
		named := top.kind == rawjson.String
		base, top = withStyle(base), withStyle(top)
		if was, is := base.child("style"), top.child("style"); was != nil && is != nil && was.text != is.text {
			if named || is.text == "none" {
				return top
			}
			base = base.without("param").without("next").without("field").without("prefix").without("start").without("continue_at")
		}
	}
	if base.kind != rawjson.Object || top.kind != rawjson.Object || slices.Contains(indivisible, key) {
		return top
	}
	both := *top
	both.children = nil
	for _, child := range base.children {
		if over := top.child(child.name); over != nil {
			inner := subkey(key, child.name)
			if key == "streams" || inner == "defaults" { // a stream's keys are named from the stream on
				inner = ""
			}
			child = overlay(inner, child, over)
		}
		both.children = append(both.children, child)
	}
	for _, child := range top.children {
		if base.child(child.name) == nil {
			both.children = append(both.children, child)
		}
	}
	return &both
}

// indivisible are `auth`, and the lists of maps, of which one may stand for a list of one.
var indivisible = []string{"auth", "steps", "after", "retry.when", "error", "paginate.stop", "for_each.skip", "publish.deleted"}

// suitedTo returns these defaults less those that mean nothing to a stream.
func (n *node) suitedTo(stream *node) *node {
	both := overlay("", n, stream)
	format := "json"
	if given := both.child("format"); given != nil {
		format = given.text
	}
	if format == "json" || format == "ndjson" || format == "xml" {
		n = n.without("csv")
	}
	if (format == "csv" || format == "ndjson") && stream.child("format") != nil {
		n = n.without("records").without("columns")
	}
	bodies := []string{"json", "form", "body"}
	if slices.ContainsFunc(bodies, func(key string) bool { return stream.child(key) != nil && stream.child(key).kind != rawjson.Null }) {
		for _, key := range bodies {
			if stream.child(key) == nil {
				n = n.without(key)
			}
		}
	}
	if each := n.child("for_each"); stream.child("for_each") == nil && each.child("stream") == nil && each.child("values") == nil {
		n = n.without("for_each")
	}
	return n
}

// withStyle returns `paginate` as a map, for which a style's name is short.
func withStyle(paginate *node) *node {
	if paginate.kind != rawjson.String {
		return paginate
	}
	style, whole := *paginate, *paginate
	style.name, whole.kind, whole.children = "style", rawjson.Object, []*node{&style}
	return &whole
}
