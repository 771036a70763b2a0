package job

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ingester/ingester/expr"
)

// A source says who chooses a placeholder's value.
type source int

const (
	fromUser source = iota + 1
	fromAPI
)

// names are the placeholders that a part of the Spec may use. It compiles templates, and notes what they use.
type names struct {
	plan  *plan
	known map[string]source
	used  map[string]bool // shared with those that it is extended to
}

func (n names) and(from source, more ...string) names {
	n.known = maps.Clone(n.known)
	for _, name := range more {
		n.known[name] = from
	}
	return n
}

// afresh starts a new note of what is used.
func (n names) afresh() names {
	n.used = map[string]bool{}
	return n
}

// rootOf returns "parent" for parent.owner.id.
func rootOf(placeholder string) string {
	root, _, _ := strings.Cut(placeholder, ".")
	return root
}

func (n names) sourceOf(name string) source {
	root := rootOf(name)
	if root == "env" {
		return fromUser
	}
	return max(n.known[name], n.known[root])
}

// needs says what makes each of the language's own placeholders available.
var needs = map[string]string{
	"parent": "`for_each` with a `stream`",
	"window": "`window`",
	"page":   "`paginate` with a `style` that has a number or token, and belongs in the request",
	"key":    "`records` to end in *, and belongs in `add`",
	"since":  "`incremental`",
	"env":    "a name, as in ${env.TOKEN}",
}

func (n names) check(at place, placeholders []string) {
	for _, name := range placeholders {
		n.used[name] = true
		if variable, ok := strings.CutPrefix(name, "env."); ok {
			at.check(n.plan.useEnv(variable))
		} else if n.sourceOf(name) == 0 || name == "env" {
			at.check(n.unknown(name))
		}
	}
}

func (n names) unknown(name string) error {
	root := rootOf(name)
	_, declared := n.plan.Vars[root]
	switch {
	case root == "window" && n.known["window.start"] != 0:
		return fmt.Errorf("there is no ${%s}: a window has ${window.start} and ${window.end}", name)
	case needs[root] != "":
		return fmt.Errorf("${%s} needs %s", name, needs[root])
	case declared:
		return fmt.Errorf("a default can use the environment, but not the variable %q", root)
	case name == strings.ToUpper(name):
		return fmt.Errorf("there is no variable %q in `vars`\nFor the environment's, write ${env.%[1]s}.", name)
	}
	return fmt.Errorf("there is no variable %q%s\nVariables come from `vars`, an earlier `set`, and `as` in `for_each`.", root, suggestion(root, slices.Sorted(maps.Keys(n.known))))
}

func (n names) text(at place, text string) expr.Template {
	t, err := expr.ParseTemplate(text)
	at.check(err)
	n.check(at, t.Names())
	return t
}

func (n names) json(at place, value json.RawMessage) expr.JSONTemplate {
	t, err := expr.ParseJSON(value)
	at.check(err)
	n.check(at, t.Names())
	return t
}

// fixed returns text that can use only what is known before the run.
func (n names) fixed(at place, text string) string {
	t, err := expr.ParseTemplate(text)
	for _, name := range t.Names() {
		if n.plan.given.sourceOf(name) == 0 && n.sourceOf(name) != 0 {
			err = fmt.Errorf("it is settled before the run, so it cannot use ${%s}", name)
		}
	}
	if at.check(err); err != nil {
		return ""
	}
	n.plan.given.check(at, t.Names())
	filled, err := t.Text(n.plan.root.lookup, expr.EscapeNone)
	if !at.faulty() && !n.plan.unset {
		at.check(err)
	}
	return filled
}
