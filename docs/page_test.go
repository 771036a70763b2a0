package docs_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// A page is a Markdown file, by its path from the repository's root.
type page struct {
	path     string
	prose    string // all but the blocks
	snippets []snippet
}

// A snippet is what must be run: one command, or a whole block of another language.
type snippet struct {
	Line           int
	Language, Text string
	Shown          string // the output of a command in a console block
}

var (
	// code matches a fenced block, a command in prose, a statement in prose, or a block that has no language.
	code = regexp.MustCompile("(?ms)^( *)```(\\w*)[^\n]*\n(.*?)^ *```$" +
		"|`((?:go\\s\\w+\\s|scripts/)[^`]+)`|`((?:LOCK|CREATE)\\s[^`]+)`|(^~~~|\n\n(?:    |\t)\\S|<pre)")
	shellLine    = regexp.MustCompile(`(?m)^[^#\n](?:.*\\\n)*.*`)
	shellComment = regexp.MustCompile(` +# .*`)
	consoleTurn  = regexp.MustCompile(`(?m)^(?:\$ )?(.+)\n((?:[^$].*\n)*)`)
)

func parsePage(path, text string) page {
	p := page{path: path, prose: regexp.MustCompile("(?s)```.*?```").ReplaceAllString(text, "")}
	for _, at := range code.FindAllStringIndex(text, -1) {
		found := code.FindStringSubmatch(text[at[0]:at[1]])
		line, language := 1+strings.Count(text[:at[0]], "\n"), found[2]
		body := strings.ReplaceAll("\n"+found[3], "\n"+found[1], "\n")[1:]
		add := func(language, text, shown string) {
			p.snippets = append(p.snippets, snippet{line, language, text, shown})
		}
		switch {
		case found[4] != "":
			add("sh", strings.ReplaceAll(found[4], "\n", " "), "")
		case found[5] != "":
			add("sql", found[5], "")
		case language == "sh":
			for _, command := range shellLine.FindAllString(body, -1) {
				add(language, shellComment.ReplaceAllString(command, ""), "")
			}
		case language == "console":
			for _, turn := range consoleTurn.FindAllStringSubmatch(body, -1) {
				add(language, turn[1], turn[2])
			}
		default:
			add(language, body, "")
		}
	}
	return p
}

func readPage(t *testing.T, path string) page {
	data, err := os.ReadFile(filepath.Join("..", path))
	must(t, err)
	return parsePage(path, string(data))
}

func allPages(t *testing.T) (pages []page) {
	docs, _ := filepath.Glob("../docs/*.md")
	top, _ := filepath.Glob("../*.md")
	for _, path := range slices.Concat(top, docs) {
		pages = append(pages, readPage(t, filepath.ToSlash(path)[len("../"):]))
	}
	return pages
}

func TestAllCodeInAPageIsFound(t *testing.T) {
	text := strings.ReplaceAll(`Run 'go test ./...' or 'scripts/test', as 'go vet' does, after 'CREATE EXTENSION postgis'.
  '''sh
  # a comment
  one \
    --two   # another

  three
  '''
'''console
$ four
$ five
5
'''
'''toml
six = 6
'''

    seven
`, "'", "`")
	want := []snippet{
		{1, "sh", "go test ./...", ""}, {1, "sh", "scripts/test", ""}, {1, "sql", "CREATE EXTENSION postgis", ""},
		{2, "sh", "one \\\n  --two", ""}, {2, "sh", "three", ""},
		{9, "console", "four", ""}, {9, "console", "five", "5\n"},
		{14, "toml", "six = 6\n", ""}, {16, "", "", ""},
	}
	if diff := cmp.Diff(want, parsePage("", text).snippets); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
