package docs_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestLinks(t *testing.T) {
	for _, p := range allPages(t) {
		for _, link := range p.brokenLinks(t) {
			t.Errorf("%s: the link to %s leads nowhere", p.path, link)
		}
	}
}

var (
	link      = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInSlug = regexp.MustCompile(`[^\pL\pN_ -]`)
)

func (p page) hasHeading(slug string) bool {
	return slices.ContainsFunc(heading.FindAllStringSubmatch(p.prose, -1), func(found []string) bool {
		return strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(found[1]), ""), " ", "-") == slug
	})
}

func (p page) brokenLinks(t *testing.T) (broken []string) {
	for _, found := range link.FindAllStringSubmatch(p.prose, -1) {
		target := p.path
		if found[1] != "" {
			target = filepath.Join(filepath.Dir(p.path), found[1])
		}
		if _, err := os.Stat(filepath.Join("..", target)); err != nil || found[2] != "" && !readPage(t, target).hasHeading(found[2]) {
			broken = append(broken, strings.Trim(found[0], "]()"))
		}
	}
	return broken
}
