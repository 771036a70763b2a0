package main

import (
	"slices"
	"time"

	"github.com/ingester/ingester/bench/internal/fixture"
	"github.com/ingester/ingester/bench/internal/task"
	"github.com/ingester/ingester/sink/files"
)

// A work is one job that several contenders do.
type work struct {
	name, about string
	api         fixture.API
	output      task.Output
	key         string
	prefetch    bool
	contenders  []contender // ours first
	targets     []target

	inLibrary      bool     // it is also done through the library, with the same targets against the loops and psql
	libraryTargets []target // further ones

	to     place
	format files.Format // in a folder or a bucket

	// Further keys of the command's profile, in YAML's flow style: at the top, and in the stream.
	top, stream string

	merges    bool // the list is loaded first, and each timed run merges a round of changes
	killed    bool // a first run is killed about halfway, and the timed one resumes it
	processes int  // so many do the whole work at once, and share their limits through Redis
	runs      int  // the most that it is repeated, where it is long
}

// withLibrary follows each work that asks for it with the same through the library.
func withLibrary(works []work) (both []work) {
	for _, w := range works {
		if both = append(both, w); !w.inLibrary {
			continue
		}
		program := library
		if w.to != stdout {
			program = publisher
		}
		others := slices.DeleteFunc(slices.Clone(w.contenders[1:]), func(c contender) bool { return c == drain || c == benthos })
		w.name, w.about, w.contenders = "library-"+w.name, "the same through the library", append([]contender{program}, others...)
		w.targets = slices.Concat(slices.DeleteFunc(slices.Clone(w.targets), func(t target) bool { return !slices.Contains(others, t.against) }), w.libraryTargets)
		both = append(both, w)
	}
	return both
}

// topic is the profile's name.
const topic = "bench"

func (w work) streamName() string {
	if w.api.Children {
		return "children"
	}
	return "items"
}

// quick shrinks a work to a few pages, the last of them short: enough to check outputs, not to judge speed.
func (w work) quick() work {
	w.api.PageSize = min(w.api.PageSize, 20)
	w.api.Records = min(w.api.Records, 10*w.api.PageSize+7)
	w.api.Changes = min(w.api.Changes, w.api.Records/fixture.Rounds)
	w.api.Latency = min(w.api.Latency, time.Millisecond)
	w.targets = nil
	return w
}
