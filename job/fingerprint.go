package job

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"

	"github.com/ingester/ingester"
)

// A fingerprint is what must be the same for a run to go on from a checkpoint.
type fingerprint struct {
	Profile     string `json:"profile"`
	Credentials string `json:"credentials"`
	Watermarks  string `json:"watermarks"`
	Steps       string `json:"steps"`
}

// digest hashes plain data. It is stored, so a field that a later release adds counts only where it is set.
func digest(parts ...any) string {
	hash := sha256.New()
	spell(hash, reflect.ValueOf(parts))
	return hex.EncodeToString(hash.Sum(nil))
}

func spell(w io.Writer, v reflect.Value) {
	named := map[string]reflect.Value{}
	switch v.Kind() {
	case reflect.Invalid, reflect.Func:
	case reflect.Pointer, reflect.Interface:
		spell(w, v.Elem())
	case reflect.Slice, reflect.Array:
		fmt.Fprint(w, "[", v.Len())
		for i := range v.Len() {
			spell(w, v.Index(i))
		}
	case reflect.Map:
		for key, value := range v.Seq2() {
			named[fmt.Sprint(key)] = value
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if !value.IsZero() {
				named[field.Name] = value
			}
		}
	default:
		fmt.Fprintf(w, " %#v", v)
	}
	for _, name := range slices.Sorted(maps.Keys(named)) {
		fmt.Fprintf(w, " %q:", name)
		spell(w, named[name])
	}
	fmt.Fprint(w, ";")
}

// stretchRounds is part of the stored formats. Tests that open no sample lower it.
var stretchRounds = 4096

// stretched makes a digest of secrets costly to guess from.
func stretched(salt string, parts ...any) string {
	key, _ := pbkdf2.Key(sha256.New, digest(parts...), []byte(salt), stretchRounds, 16) // it fails only for other lengths
	return hex.EncodeToString(key)
}

// fingerprint leaves out how fast and how patiently the API is asked, so that a run can be resumed with other limits.
func (r *run) fingerprint(salt string) fingerprint {
	var styles []string
	for _, s := range r.Streams {
		styles = append(styles, fmt.Sprintf("%T", s.Paginate))
	}
	flags := []any{r.opts.Full, r.opts.Version, r.opts.NoLatest, fmt.Sprint(r.opts.Raw)}
	watermarks := map[string]string{}
	for name, state := range r.states {
		watermarks[name] = string(state)
	}
	return fingerprint{
		Profile:     stretched(salt, r.BaseURL, r.Headers, r.Query, r.Steps, r.Streams, styles, r.inputs, flags),
		Credentials: stretched(salt, r.Auth, r.authInputs),
		Watermarks:  digest(watermarks),
	}
}

// stepsDigest covers what the steps and the login have set, less the secrets, which are new each time.
func (r *run) stepsDigest() string {
	return variablesDigest(r.secrets, r.root, append(r.Auth.sets(), setBy(r.steps)...))
}

func setBy(steps []*step) (names []string) {
	for _, s := range steps {
		names = append(names, slices.Sorted(maps.Keys(s.Set))...)
	}
	return names
}

func variablesDigest(secrets *ingester.Secrets, in *scope, names []string) string {
	var values []string
	for _, name := range names {
		value, _ := in.lookup(name)
		values = append(values, secrets.Mask(string(value)))
	}
	return digest(values)[:16]
}
