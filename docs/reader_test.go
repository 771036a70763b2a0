package docs_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// A reader goes through a page from top to bottom, and can pass no snippet without running it.
type reader struct {
	*shell
	page     page     // with the snippets that are still to come
	standIns []string // pairs of what the page names, and what the test has in its place
}

func newReader(t *testing.T, p page) *reader {
	p.snippets = slices.DeleteFunc(p.snippets, isNotRun)
	return &reader{shell: newShell(t), page: p}
}

// standIn replaces a name in the snippets to come. Of two that overlap, the later counts.
func (r *reader) standIn(name, ours string) { r.standIns = append([]string{name, ours}, r.standIns...) }

var address = regexp.MustCompile(`\w+://[^\s…"]\S*|127\.0\.0\.1\S*|localhost\S*`)

// localize puts the stand-ins in, and refuses an address that has none, so that only the test's own servers are reached.
func (r *reader) localize(text string) (string, error) {
	rest := text
	for pair := range slices.Chunk(r.standIns, 2) {
		rest = strings.ReplaceAll(rest, pair[0], " ")
	}
	if stray := address.FindString(rest); stray != "" {
		return "", fmt.Errorf("%s has no stand-in", stray)
	}
	return strings.NewReplacer(r.standIns...).Replace(text), nil
}

var (
	namedFile     = regexp.MustCompile(`^# (\S+\.\w+)\n`)
	needsTheClone = regexp.MustCompile(`^scripts/|\bgo \w+ .*\./`)
	errUnclaimed  = errors.New("no test runs this: give it a step in the page's scenario")
)

// play runs what needs no scenario. It saves a block whose first line is a comment with a file's name, for the
// commands after it. A command of an sh block must succeed, and one of a console block must print what is shown.
func (r *reader) play(s snippet) error {
	r.Helper()
	text, err := r.localize(s.Text)
	switch name := namedFile.FindStringSubmatch(text); {
	case err != nil:
		return err
	case name != nil && r.isUsedLater(name[1]):
		r.save(name[1], text)
	case s.Language == "sh" && needsTheClone.MatchString(text):
		r.runReduced(text)
	case s.Language == "sh":
		r.run(text)
	case s.Language == "console":
		if got := r.try(text); !resembles(got, strings.NewReplacer(r.standIns...).Replace(s.Shown)) {
			return fmt.Errorf("it printed:\n%s\nand the page shows:\n%s", got, s.Shown)
		}
	default:
		return errUnclaimed
	}
	return nil
}

// isUsedLater reports whether a command runs the file before another block replaces it.
func (r *reader) isUsedLater(name string) bool {
	i := slices.IndexFunc(r.page.snippets, func(s snippet) bool {
		return strings.HasPrefix(s.Text, "# "+name) || strings.Contains(s.Text, "ingester run "+name)
	})
	return i >= 0 && !namedFile.MatchString(r.page.snippets[i].Text)
}

// resembles takes … in what is shown for anything.
func resembles(got, shown string) bool {
	pattern := strings.NewReplacer("\n…\n", "\n(?s:.*)", "…", "(?s:.*)").Replace(regexp.QuoteMeta(strings.TrimSpace(shown)))
	return regexp.MustCompile("^" + pattern + "$").MatchString(got)
}

func (r *reader) playNext() {
	r.Helper()
	s := r.page.snippets[0]
	r.page.snippets = r.page.snippets[1:]
	if err := r.play(s); err != nil {
		r.Errorf("%s:%d: %s\n%v", r.page.path, s.Line, s.Text, err)
	}
}

// finish plays the rest of the page.
func (r *reader) finish() {
	r.Helper()
	for len(r.page.snippets) > 0 {
		r.playNext()
	}
}

// next plays up to the first snippet in this language that holds these words, and hands that one over to be run.
func (r *reader) next(language, words string) string {
	r.Helper()
	i := slices.IndexFunc(r.page.snippets, func(s snippet) bool { return s.Language == language && strings.Contains(s.Text, words) })
	if i < 0 {
		r.Fatalf("the rest of %s has no %s with %q", r.page.path, language, words)
	}
	for range i {
		r.playNext()
	}
	text, err := r.localize(r.page.snippets[0].Text)
	must(r.T, err)
	r.page.snippets = r.page.snippets[1:]
	return text
}

// goBelow holds the page's next Go block to the lines that follow its call, which are thereby the block's run.
func (r *reader) goBelow() {
	r.Helper()
	_, file, line, _ := runtime.Caller(1)
	source, err := os.ReadFile(filepath.Base(file))
	must(r.T, err)
	below := regexp.MustCompile(`//nolint.*`).ReplaceAllString(strings.SplitN(string(source), "\n", line+1)[line], "")
	squeeze := func(code string) string { return strings.Join(strings.Fields(code), " ") + " " }
	if block := r.next("go", ""); !strings.HasPrefix(squeeze(below), squeeze(block)) {
		r.Fatalf("the lines below this one are not those of %s:\n%s", r.page.path, block)
	}
}

var number = regexp.MustCompile(`\d+`)

// shows holds the page's next text block to a real output, apart from its numbers.
func (r *reader) shows(output string) {
	r.Helper()
	if block := r.next("text", ""); !strings.Contains(number.ReplaceAllString(output+"\n", "0"), number.ReplaceAllString(block, "0")) {
		r.Errorf("got:\n%s\nand %s shows:\n%s", output, r.page.path, block)
	}
}

func TestWhatNothingRunsFails(t *testing.T) {
	r := newReader(t, page{})
	for _, s := range []snippet{
		{Language: "yaml", Text: "rate: 1/s"},
		{Language: "yaml", Text: "# unused.yaml\nrate: 1/s"},
		{Language: "go", Text: "in := ingester.New()"},
		{Language: "text", Text: "some output"},
		{Text: "ingester demo"},
		{Language: "sh", Text: "echo https://api.example.org"},
		{Language: "console", Text: "echo 1", Shown: "2"},
	} {
		if r.play(s) == nil {
			t.Errorf("this passes: %+v", s)
		}
	}
}
