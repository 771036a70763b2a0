package job

import (
	"cmp"
	"encoding/json"
	"html"
	"net/url"
	"regexp"
	"strings"

	"github.com/ingester/ingester"
	"github.com/ingester/ingester/expr"
	"github.com/ingester/ingester/internal/origin"
	"github.com/ingester/ingester/internal/rawjson"
	"github.com/ingester/ingester/internal/secret"
)

// A sensitive template stands under a name that tells of a secret.
type sensitive struct {
	key      string
	template expr.Template
}

// noteSecret takes note of a template, unless its value differs from page to page, as a paging token does.
func (p *plan) noteSecret(at place, t expr.Template) {
	list := &p.sensitive
	for _, name := range t.Names() {
		if root := rootOf(name); root == "parent" {
			list = &p.sensitiveInParents
		} else if root != "env" && needs[root] != "" {
			return
		}
	}
	*list = append(*list, sensitive{at.key, t})
}

func (p *plan) noteSecretVariable(name string) {
	if secret.TellingName(name) {
		t, _ := expr.ParseTemplate("${" + name + "}")
		p.noteSecret(place{key: "vars." + name}, t)
	}
}

// noteSecretUnder takes note of text whose name tells of a secret.
func (p *plan) noteSecretUnder(at place, name, text string) {
	if t, err := expr.ParseTemplate(text); err == nil && text != "" && secret.TellingName(name) {
		p.noteSecret(at.at(name), t)
	}
}

// noteSecretsIn looks through JSON.
func (p *plan) noteSecretsIn(at place, body json.RawMessage) {
	for element := range rawjson.Elements(body) {
		p.noteSecretsIn(at, element)
	}
	for quoted, value := range rawjson.Members(body) {
		// In a body, "key" is most often a field to sort or filter by.
		name := rawjson.Text(quoted)
		if kind := rawjson.KindOf(value); name != "key" && (kind == rawjson.String || kind == rawjson.Number) {
			p.noteSecretUnder(at, name, rawjson.Text(value))
		}
		p.noteSecretsIn(at.at(name), value)
	}
}

// namedText finds name=value, "name": "value" and <name>value.
var namedText = regexp.MustCompile(`([\w-]+)(?:(?:=|"?\s*:\s*)"((?:[^"\\]|\\.)+)"|=([^&\s]+)|>([^<>]+)</)`)

// noteSecretsInText looks through a body whose language is not known.
func (p *plan) noteSecretsInText(at place, body string) {
	for _, found := range namedText.FindAllStringSubmatch(body, -1) {
		name, plain := found[1], cmp.Or(rawjson.Text([]byte(`"`+found[2]+`"`)), html.UnescapeString(found[4]))
		for param := range origin.Params(name + "=" + found[3]) {
			if name != "key" {
				p.noteSecretUnder(at, name, cmp.Or(plain, param.Value))
			}
		}
	}
}

func (p *plan) noteSecretsInURL(at place, path string) {
	_, query, _ := strings.Cut(path, "?")
	for param := range origin.Params(query) {
		p.noteSecretUnder(at, param.Name, param.Value)
	}
	if u, err := url.Parse(wholeURL.FindString(path)); err == nil && u.User != nil {
		password, _ := u.User.Password()
		p.noteSecretUnder(at, "password", cmp.Or(password, u.User.Username()))
	}
}

// guardSecretsTo refuses plain HTTP for a request with a secret of its own.
func (p *plan) guardSecretsTo(at place, path string) {
	if head := wholeURL.FindString(path); head == "" {
		p.sendsSecrets = true
	} else if u, err := url.Parse(head); err == nil {
		p.refusePlainHTTP(at, u)
	}
}

// learn makes secret the templates that have a value in s.
func learn(secrets *ingester.Secrets, templates []sensitive, s *scope) {
	for _, each := range templates {
		text, err := each.template.Text(s.lookup, expr.EscapeNone)
		if err != nil {
			continue
		}
		if _, credential, ok := strings.Cut(text, " "); ok && strings.Contains(each.key, "headers.") {
			text = credential // what follows a scheme such as Bearer
		}
		secrets.Add(each.key, text)
	}
}

func (p *plan) learnSecrets(s *scope) { p.learnInto(p.secrets, s) }

func (p *plan) learnInto(secrets *ingester.Secrets, s *scope) {
	learn(secrets, p.sensitive, s)
	if base, err := p.base(); err == nil {
		secrets.AddURL("base_url", base)
	}
}
