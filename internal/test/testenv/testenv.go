// Package testenv gives tests what lies outside their process: optional programs, and an installed
// Covey. Only tests import it, and it imports no other package of Covey.
package testenv

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// Limit bounds one command. It is there to end a hang, so it allows for a build from an empty cache on a busy machine.
const Limit = 4 * time.Minute

// Missing skips the test for want of something optional. With CI=true it fails instead.
// The text names what to install.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	if inCI() {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

// Thorough reports whether the slow tests run, and others try every case in place of a sample. That is so with
// CI=true, and when -run chooses the tests.
func Thorough() bool { return inCI() || flag.Lookup("test.run").Value.String() != "" }

func inCI() bool { return os.Getenv("CI") == "true" }

// Slow skips the test unless the run is Thorough and not short. The reason says what takes so long.
func Slow(t testing.TB, reason string) {
	t.Helper()
	if testing.Short() || !Thorough() {
		t.Skipf("%s: name it with -run or set CI=true, without -short", reason)
	}
}

// Program returns the path of an optional program, which the Debian package pkg provides.
func Program(t testing.TB, name, pkg string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, "%s is missing: install the package %s", name, pkg)
	}
	return path
}

// Root returns the folder that holds go.mod.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := root()
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

var root = sync.OnceValues(func() (string, error) {
	out, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(out))), err
})

// scratch holds what is built once for the test binary.
var scratch string

// Main is the TestMain of a package that calls Prefix.
func Main(m *testing.M) (status int) {
	var err error
	scratch, err = os.MkdirTemp("", "covey-test-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch)
	if !flag.Parsed() { // many of these tests sleep, and would leave the cores idle
		_ = flag.Set("test.parallel", strconv.Itoa(2*runtime.GOMAXPROCS(0)))
	}
	return m.Run()
}

// Prefix returns a tree as make install leaves it, with bin, include and lib, built once for the
// test binary. COVEY_TEST_PREFIX names an installation to test instead.
func Prefix(t testing.TB) string {
	t.Helper()
	Program(t, "cc", "gcc")
	if prefix := os.Getenv("COVEY_TEST_PREFIX"); prefix != "" {
		depend(prefix)
		return prefix
	}
	Program(t, "make", "make")
	prefix, err := install()
	if err != nil {
		t.Fatal(err)
	}
	return prefix
}

var install = sync.OnceValues(func() (string, error) {
	if scratch == "" {
		return "", errors.New("the package's TestMain must call testenv.Main")
	}
	dir, err := root()
	if err != nil {
		return "", err
	}
	depend(dir)
	prefix := filepath.Join(scratch, "prefix")
	return prefix, Make("install", "PREFIX="+prefix)
})

// Make runs make in the checkout. Test binaries take turns in build/test, which they keep, so that
// each builds only what has changed.
func Make(args ...string) error {
	dir, err := root()
	if err != nil {
		return err
	}
	build := "build/test"
	lock, err := os.Open(filepath.Join(dir, "Makefile"))
	if err != nil {
		return err
	}
	defer lock.Close()
	if unix.Access(dir, unix.W_OK) != nil || errors.Is(unix.Access(filepath.Join(dir, build), unix.W_OK), fs.ErrPermission) {
		build = filepath.Join(scratch, "build") // the checkout is someone else's
	}
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX); err != nil {
		return err
	}
	// With -trimpath, the launcher would share no compiled package with the tests.
	args = append([]string{"-C", dir, "-j", strconv.Itoa(runtime.NumCPU()), "BUILD=" + build, "LAUNCHER_FLAGS=-buildvcs=false"}, args...)
	if !inCI() {
		args = append(args, "GENERATED_FLAGS=-O0 -g0") // it takes a third of the time
	}
	cmd := exec.Command("make", args...)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}

// depend looks at every file under dir, because go test's cache knows only the files that the
// test process itself has looked at.
func depend(dir string) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() && path != dir && (entry.Name() == ".git" || entry.Name() == "build") {
			return fs.SkipDir
		}
		_, _ = os.Stat(path)
		return nil
	})
}

// Command prepares a command that is ended after Limit, and that none of the user's MCA
// parameters reach through the environment or the home folder. Append to its Env.
func Command(t testing.TB, name string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), Limit)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // mpirun then ends its ranks
	cmd.WaitDelay = 10 * time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "OMPI_") })
	cmd.Env = append(cmd.Env, "OMPI_MCA_mca_base_param_files=none", "OMPI_MCA_btl_tcp_if_include=lo")
	return cmd
}

// Run runs a Command that must succeed, and returns its output and error streams together.
func Run(t testing.TB, name string, args ...string) string {
	t.Helper()
	return Output(t, Command(t, name, args...))
}

// Output is Run for a command that has been prepared.
func Output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}
