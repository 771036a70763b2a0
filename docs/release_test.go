package docs_test

import (
	"runtime"
	"strings"
	"testing"

	"github.com/ingester/ingester/internal/testserver"
)

func TestGoInstallGivesTheTaggedVersion(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.run("go install " + module + "/cmd/ingester@" + tag)
	s.saysVersion(`"$GOBIN"/ingester`, tag)
}

func (s *shell) saysVersion(program, version string) {
	s.Helper()
	s.prints(program+" --version", program[strings.LastIndex(program, "/")+1:]+" version "+version)
}

func followContributing(r *reader) {
	testserver.Program(r, "tmux")
	release := r.next("sh", "scripts/release")
	r.runReduced(release)
	r.finish()

	version := strings.Fields(release)[1]
	name := "ingester_" + version[1:] + "_" + runtime.GOOS + "_" + runtime.GOARCH
	r.prints("cd clone/dist && sha256sum --check checksums.txt", name+".tar.gz: OK")
	r.prints("tar -xzf clone/dist/"+name+".tar.gz && ls "+name, "LICENSE", "README.md", "ingester", "ingester-fleet")
	r.saysVersion(name+"/ingester", version)
	r.saysVersion(name+"/ingester-fleet", version)
	r.run(name + "/ingester demo")
}
