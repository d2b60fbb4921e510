//go:build linux && !portable

package main

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/covey-mpi/covey/internal/test/testenv"
)

func TestMain(m *testing.M) {
	testscript.Main(withPrefix{m}, map[string]func(){"covey": main, "mpirun": main, "capture": capture})
}

type withPrefix struct{ *testing.M }

func (m withPrefix) Run() int { return testenv.Main(m.M) }

func TestLocal(t *testing.T) { runScripts(t, "testdata/local") }

// Each of these scripts has three hosts of its own, in namespaces.
func TestCluster(t *testing.T) { runScripts(t, "testdata/cluster") }

// runScripts runs transcripts. Beside testscript's commands they have those in testdata/bin,
// which include "rank", and:
//
//	need PROGRAM PACKAGE      skip without an optional program
//	build NAME [VAR=VALUE]... build testdata/rank under another name
//	hosts                     start the hosts a, b and c, for "on HOST COMMAND"
//	install FOLDER            copy an installation of Covey there
//
// The condition [thorough] is testenv.Thorough.
func runScripts(t *testing.T, dir string) {
	s := &scripts{root: testenv.Root(t), built: t.TempDir()}
	if err := s.build("rank"); err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: dir, RequireExplicitExec: true, Setup: s.setup,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"need":  func(ts *testscript.TestScript, _ bool, args []string) { need(ts, args[0], args[1]) },
			"build": func(ts *testscript.TestScript, _ bool, args []string) { ts.Check(s.build(args[0], args[1:]...)) },
			"hosts": startHosts,
			"install": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(ts.Exec("cp", "-RP", testenv.Prefix(testOf(ts))+"/.", args[0]))
			},
		},
		Condition: func(name string) (bool, error) {
			if name != "thorough" {
				return false, fmt.Errorf("there is no condition %s", name)
			}
			return testenv.Thorough(), nil
		},
	})
}

type scripts struct {
	root, built string
	building    sync.Mutex
}

func (s *scripts) build(name string, env ...string) error {
	s.building.Lock()
	defer s.building.Unlock()
	path := filepath.Join(s.built, name)
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	build := exec.Command("go", "build", "-buildvcs=false", "-o", path, "./testdata/rank")
	build.Env = append(os.Environ(), env...)
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return nil
}

var goSettings = sync.OnceValues(exec.Command("go", "env", "GOCACHE", "GOMODCACHE").Output)

type testKey struct{}

func (s *scripts) setup(env *testscript.Env) error {
	settings, err := goSettings()
	cache, modules, _ := strings.Cut(strings.TrimSpace(string(settings)), "\n")
	caches, _ := os.UserCacheDir() // without it, what .ci/run puts there is missing
	env.Values[testKey{}] = env.T()
	env.Vars = append(env.Vars,
		"PATH="+strings.Join([]string{s.built, filepath.Join(s.root, "cmd/covey/testdata/bin"), env.Getenv("PATH"), "/usr/sbin:/sbin"}, ":"),
		"HOME="+env.WorkDir, "ROOT="+s.root, "TOOLS="+filepath.Join(caches, "covey-ci"),
		"GOCACHE="+cache, "GOMODCACHE="+modules, "GOFLAGS=-buildvcs=false",
		"GORACE=atexit_sleep_ms=0 halt_on_error=1", "CPUS="+strconv.Itoa(runtime.NumCPU()))
	return err
}

func testOf(ts *testscript.TestScript) testing.TB { return ts.Value(testKey{}).(testing.TB) }

func need(ts *testscript.TestScript, program, pkg string) {
	if ts.Exec("sh", "-c", `command -v "$0" || pkg-config --exists "$0"`, program) != nil {
		testenv.Missing(testOf(ts), "%s is missing: install the package %s", program, pkg)
	}
}

// startHosts runs testdata/bin/hosts as the first process of a namespace. That ends with its
// standard input, and the kernel then ends all that the script has left.
func startHosts(ts *testscript.TestScript, _ bool, _ []string) {
	for program, pkg := range map[string]string{"sshd": "openssh-server", "ssh": "openssh-client", "ip": "iproute2", "nsenter": "util-linux"} {
		need(ts, program, pkg)
	}
	unshare := []string{"--net", "--mount", "--uts", "--pid", "--fork", "--mount-proc"}
	if ts.Exec("unshare", append(unshare, "true")...) != nil {
		testenv.Missing(testOf(ts), "hosts in namespaces need root, with CAP_SYS_ADMIN and CAP_NET_ADMIN")
	}
	hosts := exec.Command("unshare", append(unshare, "hosts")...)
	var log bytes.Buffer
	hosts.Dir, hosts.Stderr = ts.Getenv("WORK"), &log
	for _, name := range []string{"PATH", "WORK", "TMPDIR", "GORACE"} {
		hosts.Env = append(hosts.Env, name+"="+ts.Getenv(name))
	}
	stdin, err := hosts.StdinPipe()
	ts.Check(err)
	stdout, err := hosts.StdoutPipe()
	ts.Check(err)
	ts.Check(hosts.Start())
	ts.Defer(func() {
		stdin.Close()
		if err := hosts.Wait(); err != nil {
			ts.Logf("hosts: %v\n%s", err, &log)
		}
	})
	if line, _ := bufio.NewReader(stdout).ReadString('\n'); line != "ready\n" {
		ts.Fatalf("the hosts did not start")
	}
	ts.Setenv("HOSTS", strconv.Itoa(hosts.Process.Pid))
}
