package docs_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/ingester/ingester/internal/testserver"
)

// A shell starts in an empty folder, with none of the user's settings. It keeps its variables and its last exit status.
type shell struct {
	*testing.T
	dir    string
	env    []string
	status int
}

// newShell puts the folder $GOBIN, which is empty, first on its PATH.
func newShell(t *testing.T) *shell {
	bin := t.TempDir()
	return &shell{T: t, dir: t.TempDir(), env: append(offlineGo(t),
		"GOBIN="+bin, "PATH="+bin+":"+scratch+"/bin:"+os.Getenv("PATH"), "AWS_EC2_METADATA_DISABLED=true")}
}

func (s *shell) export(variables ...string) { s.env = append(s.env, variables...) }

func (s *shell) path(name string) string { return filepath.Join(s.dir, name) }

func (s *shell) save(name, text string) {
	s.Helper()
	must(s.T, os.WriteFile(s.path(name), []byte(text), 0o666))
}

// bash runs under timeout, which also passes a signal on to all that the script has started.
func (s *shell) bash(ctx context.Context, script string) *exec.Cmd {
	bash := exec.CommandContext(ctx, testserver.Program(s, "timeout"), "--kill-after=10s", "9m", "bash", "-c", script)
	bash.Dir, bash.Env = s.dir, s.env
	bash.Cancel = func() error { return bash.Process.Signal(syscall.SIGTERM) }
	return bash
}

// try returns all that a command prints, whether it succeeds or not.
func (s *shell) try(command string) string {
	s.Helper()
	variables := filepath.Join(s.TempDir(), "variables")
	bash := s.bash(s.Context(), fmt.Sprintf("set -a; trap 'env -0 >%q' EXIT; (exit %d)\n%s", variables, s.status, command))
	output, _ := bash.CombinedOutput() // the status tells
	s.status = bash.ProcessState.ExitCode()
	env, err := os.ReadFile(variables)
	must(s.T, err)
	s.env = strings.Split(strings.TrimSuffix(string(env), "\x00"), "\x00")
	return strings.TrimSpace(string(output))
}

// run is try for a command that must succeed.
func (s *shell) run(command string) string {
	s.Helper()
	output := s.try("set -euo pipefail\n" + command)
	if s.status != 0 {
		s.Fatalf("%s\nexited with %d:\n%s", command, s.status, output)
	}
	return output
}

// prints runs a command, and compares its output with these lines.
func (s *shell) prints(command string, lines ...string) {
	s.Helper()
	if got, want := s.run(command), strings.Join(lines, "\n"); got != want {
		s.Errorf("%s\nprinted:\n%s\nwant:\n%s", command, got, want)
	}
}

// start leaves a command running until the test ends, which it must outlast. It returns once the command ready succeeds.
func (s *shell) start(command, ready string) {
	s.Helper()
	var output strings.Builder
	ctx, stop := context.WithCancel(context.Background())
	bash := s.bash(ctx, command)
	bash.Stdout, bash.Stderr = &output, &output
	must(s.T, bash.Start())
	var running sync.WaitGroup
	running.Go(func() {
		if err := bash.Wait(); ctx.Err() == nil {
			s.Errorf("%s\nended early (%v)", command, err)
		}
	})
	s.Cleanup(func() {
		stop()
		if running.Wait(); s.Failed() {
			s.Logf("%s\nprinted:\n%s", command, &output)
		}
	})
	s.await(ready)
}

// await repeats a command until it succeeds, and returns that output.
func (s *shell) await(command string) string {
	s.Helper()
	for deadline := time.Now().Add(3 * time.Minute); ; time.Sleep(100 * time.Millisecond) {
		if output := s.try(command); s.status == 0 {
			return output
		} else if s.Failed() || time.Now().After(deadline) {
			s.Fatalf("%s\nstill fails: %s", command, output)
		}
	}
}

// listening returns a command that succeeds once a server is at this address.
func listening(address string) string { return ": </dev/tcp/" + strings.Replace(address, ":", "/", 1) }

func freeAddress(t *testing.T) string { return "127.0.0.1:" + testserver.FreePort(t) }
