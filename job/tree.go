package job

import (
	"slices"
	"strings"
)

// linkStreams gives each stream its parent, and refuses a circle.
func (p *plan) linkStreams(at place) {
	for i, s := range p.streams {
		at.at(s.Name).refuse(p.named(s.Name) != p.streams[i], "there are two streams of this name")
		if name := s.ForEach.Stream; name != "" {
			s.parent = p.named(name)
			at.at(s.Name).at("for_each.stream").refuse(s.parent == nil, "there is no stream %q%s", name, suggestion(name, p.streamNames()))
		}
	}
	for _, s := range p.streams {
		line := []string{s.Name}
		for above := s.parent; above != nil && len(line) <= len(p.streams); above = above.parent {
			if line = append(line, above.Name); above == s {
				at.at(s.Name).at("for_each.stream").refuse(true, "the parents go in a circle: %s", strings.Join(line, " needs "))
				s.parent = nil
				break
			}
		}
	}
}

func (p *plan) named(name string) *stream {
	if i := slices.IndexFunc(p.streams, func(s *stream) bool { return s.Name == name }); i >= 0 {
		return p.streams[i]
	}
	return nil
}

func (p *plan) streamNames() (all []string) {
	for _, s := range p.streams {
		all = append(all, s.Name)
	}
	return all
}

// selectStreams keeps the streams that are wanted, and those that they descend from.
func (p *plan) selectStreams(top place) {
	wanted := slices.Compact(slices.Sorted(slices.Values(p.opts.Streams)))
	if len(wanted) == 0 {
		wanted = p.streamNames()
	}
	needed := map[*stream]bool{}
	for _, name := range wanted {
		s := p.named(name)
		if top.refuse(s == nil, "the profile has no stream %q%s", name, suggestion(name, p.streamNames())); s != nil {
			s.wanted = true
		}
		for ; s != nil && !needed[s]; s = s.parent {
			if needed[s] = true; s.parent != nil {
				s.parent.children = append(s.parent.children, s)
			}
			top.refuse(s.Writes && p.opts.Limit > 0, "%s writes to the API, so it cannot be sampled", s.Name)
		}
	}
	refusal := "standard output takes one stream: name one of %s\nOr pass --to, to load them all."
	if p.opts.Limit > 0 {
		refusal = "a sample is of one stream: name one of %s"
	}
	top.refuse(p.opts.Output != nil && len(wanted) > 1, refusal, strings.Join(wanted, ", "))
	p.streams = slices.DeleteFunc(p.streams, func(s *stream) bool { return !needed[s] })
}

// family returns the stream and all that descend from it.
func (s *stream) family() []*stream {
	all := []*stream{s}
	for _, child := range s.children {
		all = append(all, child.family()...)
	}
	return all
}

// getsOnlyChanges reports whether the stream, or one that it descends from, is incremental.
func (s *stream) getsOnlyChanges() bool {
	return s != nil && (s.incremental != nil || s.parent.getsOnlyChanges())
}
