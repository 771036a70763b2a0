package docs_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// helpOf returns what a command, such as "versions list", says of itself.
func helpOf(command string) (string, error) {
	help, err := exec.Command(filepath.Join(scratch, "bin", "ingester"), append(strings.Fields(command), "--help")...).Output()
	if err != nil || !strings.Contains(string(help), "\n  ingester "+command) {
		return "", fmt.Errorf("there is no command `ingester %s`", command)
	}
	return string(help), nil
}

var (
	mention  = regexp.MustCompile("`ingester ((?:versions )?[a-z]+)([^`]*)`")
	longFlag = regexp.MustCompile(`--[\w-]+`)
)

// Prose names a command, as in `ingester init URL`, where a block gives a whole one.
func TestTheCommandsThatProseNamesExist(t *testing.T) {
	for _, p := range allPages(t) {
		for _, found := range mention.FindAllStringSubmatch(p.prose, -1) {
			help, err := helpOf(found[1])
			if err != nil {
				t.Errorf("%s: %v", p.path, err)
			}
			for _, flag := range longFlag.FindAllString(found[2], -1) {
				if !strings.Contains(help, flag+" ") {
					t.Errorf("%s: `ingester %s` has no %s", p.path, found[1], flag)
				}
			}
		}
	}
}

func TestTheCommandsPageHasEachCommandAndFlag(t *testing.T) {
	prose := readPage(t, "docs/command.md").prose
	overview, err := helpOf("")
	if err != nil {
		t.Fatal(err)
	}
	helps := "--help"
	for _, found := range regexp.MustCompile(`(?m)^  ([a-z]+)  +[A-Z]`).FindAllStringSubmatch(overview, -1) {
		help, err := helpOf(found[1])
		if helps += help; found[1] != "help" && (err != nil || !strings.Contains(prose, "`ingester "+found[1])) {
			t.Errorf("the page lacks the command %s (%v)", found[1], err)
		}
	}
	for _, flag := range regexp.MustCompile(`(?m)^ +(?:-\w, )?(--[\w-]+)`).FindAllStringSubmatch(helps, -1) {
		if flag[1] != "--help" && !regexp.MustCompile("`"+flag[1]+"[ `]").MatchString(prose) {
			t.Errorf("the page lacks %s", flag[1])
		}
	}
	for _, flag := range regexp.MustCompile("`(--[\\w-]+)").FindAllStringSubmatch(prose, -1) {
		if !strings.Contains(helps, flag[1]+" ") {
			t.Errorf("no command has %s", flag[1])
		}
	}
}
