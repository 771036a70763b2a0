package testserver

import (
	_ "embed"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"
)

//go:embed django.py
var djangoProject string

// debianPython sees Debian's packages, as the python3 on PATH may not.
const debianPython = "/usr/bin/python3"

// Django starts Django REST framework and returns its base URL. It serves
// {"id":1,"name":"row 1"} and so on under "results", 20 a page unless asked and 50 at most:
//
//	/page/    ?page= and page_size=
//	/offset/  ?offset= and limit=
//	/cursor/  ?cursor= and page_size=
func Django(t testing.TB, rows int) string {
	t.Helper()
	return DjangoOAuth(t, rows, time.Hour).BaseURL
}

// An OAuthServer is [Django] with OAuth Toolkit.
type OAuthServer struct {
	BaseURL  string
	ListURL  string // as /page/, for a token with the scope "read"; otherwise 401
	TokenURL string

	AuthorizeURL string // where the user consents at once to RefreshClientID, which must use PKCE
	RedirectURI  string // where the consent leads, with a code

	ClientID        string // may use the client credentials grant
	RefreshClientID string // may use RefreshToken
	ClientSecret    string // of both clients
	RefreshToken    string // good once: each use returns the next
}

// DjangoOAuth starts an OAuthServer whose access tokens last tokenLife, in whole seconds.
func DjangoOAuth(t testing.TB, rows int, tokenLife time.Duration) OAuthServer {
	t.Helper()
	const find = "import sys, importlib.util as u; sys.exit(not all(map(u.find_spec, sys.argv[1:])))"
	if exec.Command(debianPython, "-c", find, "rest_framework", "oauth2_provider").Run() != nil {
		Missing(t, "Django REST framework with OAuth Toolkit")
	}
	port := FreePort(t)
	base := "http://127.0.0.1:" + port
	server := OAuthServer{
		BaseURL:         base,
		ListURL:         base + "/protected/",
		TokenURL:        base + "/token/",
		AuthorizeURL:    base + "/authorize/",
		RedirectURI:     base + "/consented/",
		ClientID:        "service",
		RefreshClientID: "delegate",
		ClientSecret:    "the-client-secret",
		RefreshToken:    "the-first-refresh-token",
	}
	// -I keeps the working folder, and so django.py itself, off the import path.
	Start(t, exec.Command(debianPython, "-I", "-c", djangoProject,
		port, filepath.Join(t.TempDir(), "db.sqlite3"), strconv.Itoa(rows),
		strconv.Itoa(int(tokenLife.Seconds())), server.ClientSecret, server.RefreshToken), port)
	return server
}
