package test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/test/testenv"
)

// dist makes one of the packages, and returns its path.
func dist(t *testing.T, target string, settings ...string) string {
	if os.Getenv("COVEY_TEST_PREFIX") != "" {
		t.Skip("packages are made from the checkout")
	}
	testenv.Slow(t, "it makes a package")
	testenv.Prefix(t)
	folder := t.TempDir()
	if err := testenv.Make(append(settings, target, "DIST="+folder)...); err != nil {
		t.Fatal(err)
	}
	files, _ := filepath.Glob(folder + "/covey*")
	if len(files) != 1 {
		t.Fatalf("make %s left %q", target, files)
	}
	return files[0]
}

func TestTarballRunsAJobWhereverItIsMoved(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	inShell(t, home, `tar -xzf "$TARBALL"; mv covey-* "my mpi"`, "TARBALL="+dist(t, "tarball"))
	prefix := home + "/my mpi"
	testenv.Run(t, prefix+"/bin/mpicc", "-o", home+"/ring", "testdata/ring.c")
	runsOn(t, prefix, home+"/ring")
	for _, name := range []string{"man/man1/mpiexec.1", "bash-completion/completions/mpirun", "zsh/site-functions/_covey"} {
		if !strings.Contains(string(read(t, prefix, "share", name)), "Covey") {
			t.Errorf("share/%s is not Covey's", name)
		}
	}
	for _, want := range []string{"== Go\n\nCopyright", "== golang.org/x/sys\n\nCopyright"} {
		if !strings.Contains(string(read(t, prefix, "share/doc/covey/NOTICES")), want) {
			t.Errorf("NOTICES lacks %q", want)
		}
	}
	// The checkout is still there, so a file that pointed into it would work.
	if out, _ := testenv.Command(t, "find", prefix, "-lname", "/*", "-o", "-xtype", "l").CombinedOutput(); len(out) > 0 {
		t.Errorf("these links lead out of it:\n%s", out)
	}
}

func TestDebianPackageRunsAJobAndTakesNoOtherMPIsNames(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "dpkg", "dpkg")
	testenv.Program(t, "nfpm", "github.com/goreleaser/nfpm/v2/cmd/nfpm, with go install")
	deb, root, work := dist(t, "deb", "NFPM=nfpm"), t.TempDir(), t.TempDir()
	if fields := testenv.Run(t, "dpkg-deb", "--field", deb, "Conflicts", "Breaks", "Replaces", "Provides"); fields != "" {
		t.Errorf("it declares %s", fields)
	}
	// A root and a database of the test's own. The C library is the machine's.
	dpkg := func(action string) {
		inShell(t, work, `PATH=$PATH:/usr/sbin:/sbin dpkg --root="$ROOT" --admindir="$PWD" --log=/dev/null --force-not-root --force-depends `+action,
			"ROOT="+root, "DEB="+deb)
	}
	dpkg(`--install "$DEB"`)
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(path, "opt/covey/") {
			return err
		}
		if !strings.HasPrefix(path, "usr/") || !strings.Contains(entry.Name(), "covey") {
			t.Errorf("another package may have /%s", path)
		}
		_, err = os.Stat(filepath.Join(root, path))
		return err
	})
	if err != nil {
		t.Error(err)
	}

	testenv.Run(t, root+"/usr/bin/mpicc.covey", "-o", work+"/ring", "testdata/ring.c")
	runsOn(t, root+"/opt/covey", work+"/ring")
	if out := testenv.Run(t, root+"/usr/bin/mpirun.covey", "-n", "4", "echo", "rank"); out != strings.Repeat("rank\n", 4) {
		t.Errorf("mpirun.covey printed %q", out)
	}
	if pc := string(read(t, root, "usr/share/pkgconfig/covey.pc")); !strings.HasPrefix(pc, "prefix=/opt/covey\n") {
		t.Errorf("covey.pc says:\n%s", pc)
	}

	dpkg("--remove covey")
	if left, _ := os.ReadDir(root); len(left) > 0 {
		t.Errorf("removing it left %v", left)
	}
}
