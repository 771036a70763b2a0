package profile

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/ingester/ingester/endpoints"
	"github.com/ingester/ingester/expr"
	"github.com/ingester/ingester/internal/rawjson"
	"github.com/ingester/ingester/internal/secret"
	"github.com/ingester/ingester/job"
)

// A setting is a value that the job does not take for a template, such as a
// rate or the path to the records. It may use variables, which are filled in here.

// isNotation reports whether every value of this type is a setting.
func isNotation(t reflect.Type) bool {
	return t.Kind() >= reflect.Bool && t.Kind() <= reflect.Int64 || choices[t] != nil || t == rateType || t == reflect.TypeFor[endpoints.Tolerance]()
}

var textSettings = []string{
	"Name", "Method", "Charset", "Records", "Columns", "Total", "Key", "Ignore", "Monitor", "Explode", "Format", "Set",
	"Param", "Next", "Field", "SizeParam", "More", "Header", "Token", "ExpiresIn", "Grant",
}

func isSetting(owner reflect.Type, field reflect.StructField) bool {
	return owner == conditionType || owner == fieldType || owner == reflect.TypeFor[job.APIKey]() && field.Name == "Query" ||
		slices.Contains(textSettings, field.Name) && owner != reflect.TypeFor[job.TLS]()
}

// errNoValueYet is no mistake of the setting's: the job reports a variable that has none, and another machine may have the environment.
var errNoValueYet = errors.New("it has no value yet")

// filled returns a setting with its placeholders filled in, or null if that fails.
func (d *decoder) filled(key string, n *node) *node {
	done := *n
	done.children = nil
	for _, child := range n.children {
		done.children = append(done.children, d.filled(key, child))
	}
	template, err := expr.ParseTemplate(n.text)
	if err != nil || !strings.Contains(n.text, "${") || n.text == endpoints.MapKey {
		return &done
	}
	value, err := template.Value(d.lookup)
	if done.kind, done.text = rawjson.KindOf(value), rawjson.Text(value); err == nil && done.kind >= rawjson.Array {
		err = fmt.Errorf("%s is %s, and this takes one value", n.text, done.kind)
	}
	if errors.Is(err, errNoValueYet) && key == "name" && d.opts.EnvElsewhere {
		d.fail(key, n, "%s has no value here, where the run is named", n.text)
	} else if errors.Is(err, errNoValueYet) {
		d.spoiled = append(d.spoiled, key)
	} else if err != nil {
		d.fail(key, n, "%v", err)
	}
	if err != nil {
		done.kind, done.unsets = rawjson.Null, true
	}
	return &done
}

func (d *decoder) lookup(name string) (json.RawMessage, error) {
	if strings.HasPrefix(name, "env.") {
		return d.environment(name)
	}
	byDefault := d.root.child("vars").child(name)
	if value, given := d.opts.Vars[name]; given {
		return value, nil
	} else if byDefault == nil {
		return nil, fmt.Errorf("${%s} is not in `vars`\nThis key is settled before the run, so it can use only those and the environment.", name)
	}
	template, err := expr.ParseJSON(byDefault.appendJSON(nil))
	if value, unset := template.Value(d.environment); err == nil && unset == nil && byDefault.kind != rawjson.Null {
		return value, nil
	}
	return nil, errNoValueYet
}

func (d *decoder) environment(name string) (json.RawMessage, error) {
	value, err := secret.FromEnv(d.opts.Env, strings.TrimPrefix(name, "env."), d.secrets.Add)
	if err != nil && d.opts.EnvElsewhere {
		return nil, errNoValueYet
	}
	return value, err
}

// assign adds NAME=VALUE to the options' variables.
func (d *decoder) assign(assignments []string) {
	if len(assignments) > 0 {
		given := map[string]json.RawMessage{}
		maps.Copy(given, d.opts.Vars)
		d.opts.Vars = given
	}
	for _, assignment := range assignments {
		name, text, ok := strings.Cut(assignment, "=")
		if !ok {
			d.found.add(d.positions[""], "--var takes NAME=VALUE, and one has no =")
			continue
		}
		value := rawjson.AppendQuote(nil, text)
		if byDefault := d.root.child("vars").child(name); byDefault != nil && (byDefault.kind == rawjson.Number || byDefault.kind == rawjson.Bool) {
			if value = []byte(strings.TrimSpace(text)); !json.Valid(value) || rawjson.KindOf(value) != byDefault.kind {
				d.found.add(byDefault.at, "--var %s must be %s, as its default is\nTo make it text, put the default between quotes.", name, byDefault.kind)
				continue
			}
		}
		d.opts.Vars[name] = value
	}
}
