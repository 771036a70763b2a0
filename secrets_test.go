package ingester_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/ingester/ingester"
)

// spellings are made by the standard library, and not by the code under test.
func spellings(value string) []string {
	quoted, _ := json.Marshal(value)
	return []string{
		value, url.QueryEscape(value), url.PathEscape(value), html.EscapeString(value),
		string(quoted[1 : len(quoted)-1]), base64.StdEncoding.EncodeToString([]byte(value)),
	}
}

func hides(t interface{ Errorf(string, ...any) }, text string, secrets ...string) {
	for _, secret := range secrets {
		if strings.Contains(text, secret) {
			t.Errorf("%q shows in:\n%s", secret, text)
		}
	}
}

func TestMask(t *testing.T) {
	var s ingester.Secrets
	s.Add("long", "open/sesame+1")
	s.Add("short", "pin")
	s.Add("empty", "")
	for text, want := range map[string]string{
		"a open/sesame+1 b":       "a *** b",
		"k=open%2fsesame%2b1&x":   "k=***&x",
		"open%252Fsesame%252B1":   "***",
		`"open\/sesame+1"`:        `"***"`,
		"open/sesame&#x2B;1":      "***",
		"open&#x2F;sesame+1":      "***",
		"open&#x2f;sesame&#x2b;1": "***",
		"pin, but not spinach":    "***, but not spinach",
		"nothing secret stays so": "nothing secret stays so",
	} {
		equal(t, text, s.Mask(text), want)
	}
	s.Add("padded", "c2Vz/YW+1lZA==")
	equal(t, "a padded key in HTML", s.Mask("c2Vz&#x2F;YW&#x2B;1lZA== c2Vz/YW&#x2B;1lZA&#x3D;&#x3D;"), "*** ***")
	for _, before := range []string{"", "u:", "us:", "use:"} {
		encoded := base64.StdEncoding.EncodeToString([]byte(before + "open/sesame+1 and on"))
		hides(t, s.Mask(encoded), encoded[8:16])
	}
	for i := range 100 {
		s.Add("token", fmt.Sprintf("token-%03d", i))
	}
	equal(t, "the latest 32", s.Mask("token-067 token-068 token-099 pin"), "token-067 *** *** ***")
}

func TestSecretsInUTF16AreMaskedAndSealed(t *testing.T) {
	var s ingester.Secrets
	s.Add("key", "open/sésame+1")
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		for _, echo := range spellings("open/sésame+1") {
			wide, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String("bad key " + echo)
			is(t, err, nil)
			sealed := s.Seal([]byte(wide))
			hides(t, strings.ReplaceAll(s.Mask(wide)+string(sealed), "\x00", ""), echo[:4])
			plain, err := s.Unseal(sealed)
			is(t, err, nil)
			equal(t, "unsealed", string(plain), wide)
		}
	}
}

func TestNoOutputShowsASecret(t *testing.T) {
	type plan struct {
		ep  *linked
		opt ingester.Option
	}
	none := ingester.WithBurst(1)
	inQuery := func(name string) func(string) plan {
		return func(s string) plan { return plan{&linked{first: home + "/?" + name + "=" + url.QueryEscape(s)}, none} }
	}
	places := []func(secret string) plan{
		func(s string) plan { return plan{&linked{first: home}, fixedToken(ingester.Token{Value: s})} },
		func(s string) plan {
			return plan{&linked{first: home}, fixedToken(ingester.Token{Value: s, Header: "X-Odd"})}
		},
		func(s string) plan {
			return plan{&linked{first: home}, fixedToken(ingester.Token{Value: s, Query: "odd"})}
		},
		func(s string) plan { return plan{&linked{first: home, header: http.Header{"X-Api-Key": {s}}}, none} },
		func(s string) plan {
			return plan{&linked{first: home, header: http.Header{"Authorization": {"Token " + s}}}, none}
		},
		func(s string) plan {
			return plan{&linked{first: "https://" + url.UserPassword("user", s).String() + "@api.example.org"}, none}
		},
		func(s string) plan {
			known := new(ingester.Secrets)
			known.Add("env.TENANT", s)
			return plan{&linked{first: home + "/" + url.PathEscape(s)}, ingester.WithSecrets(known)}
		},
		inQuery("key"), inQuery("api_key"), inQuery("token"), inQuery("access_token"), inQuery("secret"), inQuery("signature"), inQuery("password"),
	}
	failures := []func(echo string) handler{
		func(e string) handler { return status(400, e) },
		func(e string) handler { return status(401, e) },
		func(e string) handler { return status(500, e) },
		func(e string) handler { return status(429, e, "Retry-After: 9999") },
		func(e string) handler { return status(200, `{"error":"throttled"} `+e, "Retry-After: 9999") },
		func(e string) handler { return status(400, strings.Repeat(".", 640)+strings.Repeat(e, 9)) },
		func(e string) handler { return status(302, e, "Location: https://other.example.org/?x="+e) },
		func(e string) handler { return fault(errors.New(e)) },
	}
	rapid.Check(t, func(rt *rapid.T) {
		secret := "hush" + rapid.StringMatching(`[a-zA-Z0-9/+=&"<é~:-]{6,30}`).Draw(rt, "secret")
		echo := rapid.SampledFrom(spellings(secret)).Draw(rt, "echo")
		p := rapid.SampledFrom(places).Draw(rt, "place")(secret)
		failure := rapid.SampledFrom(failures).Draw(rt, "failure")(echo)
		var out strings.Builder
		synctest.Test(t, func(t *testing.T) {
			var log strings.Builder
			_, in := serve(func(w http.ResponseWriter, r *request) {
				if r.Number > 1 {
					failure(w, r)
					return
				}
				reply(w, 200, "[1]", "Next: "+home+"/?copy="+url.QueryEscape(secret))
			}, p.opt, ingester.WithLogger(slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))))
			for page, err := range ingester.Pages[int](in, p.ep)(t.Context()) {
				fmt.Fprintf(&out, "%s\n", page.Checkpoint)
				for ; err != nil; err = errors.Unwrap(err) {
					fmt.Fprintf(&out, "failed: %v\n", err)
					if e, ok := errors.AsType[*ingester.Error](err); ok {
						fmt.Fprintln(&out, e.Endpoint, e.URL, e.Body)
					}
				}
			}
			out.WriteString(log.String())
		})
		hides(rt, out.String(), "hush", "aHVza")
		if !strings.Contains(out.String(), "failed:") {
			rt.Fatalf("nothing failed:\n%s", &out)
		}
	})
}

func TestErrorText(t *testing.T) {
	bubble(t, "a paging token is no secret", func(t *testing.T) {
		_, in := serve(troubled(0, status(200, "[]", "Next: "+home+"/?token=page-two&pageToken=b"), status(400, "")))
		fails(t, in, &linked{first: home}, "token=page-two&pageToken=b")
	})
	bubble(t, "a signature that a redirect brought is", func(t *testing.T) {
		_, in := serve(troubled(0, status(302, "", "Location: /file?signature=hush-hush"), status(400, "bad signature hush-hush")))
		fails(t, in, &linked{first: home}, "bad signature ***")
	})
	bubble(t, "control characters are spelt out, and the text is short", func(t *testing.T) {
		_, in := serve(status(400, "a\x1b[2J\u202eb"+strings.Repeat("x", 1e6)))
		if err := failure(t, in, pages(1), `a\x1b[2J\u202eb`); len(err.Error()) > 2000 {
			t.Errorf("the error has %d bytes", len(err.Error()))
		}
	})
	bubble(t, "a refused login's tokens are secret", func(t *testing.T) {
		_, in := serve(status(401, `{"error":"second factor","mfa_token":"hush-hush"}`),
			ingester.WithCredential(home, func(ctx context.Context, in *ingester.Ingester) (ingester.Token, error) {
				_, err := in.Do(ctx, newRequest("POST", home+"/login", ""))
				return ingester.Token{}, err
			}))
		hides(t, failure(t, in, pages(1), "second factor").Error(), "hush")
	})
	bubble(t, "a URL that cannot be read keeps its password", func(t *testing.T) {
		_, in := serve(numbers, ingester.WithAllowOrigins("https://user:hush@exa mple.org"))
		hides(t, failure(t, in, pages(1), "not a URL").Error(), "hush")
	})
}
