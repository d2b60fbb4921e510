package test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/test/testenv"
)

// inShell runs a script in dir, with more variables.
func inShell(t *testing.T, dir, script string, env ...string) string {
	t.Helper()
	cmd := testenv.Command(t, "sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, append(cmd.Env, env...)
	return testenv.Output(t, cmd)
}

// runsOn checks that a program links the installation at prefix, and passes on 4 ranks.
func runsOn(t *testing.T, prefix, program string) {
	t.Helper()
	out := testenv.Run(t, "ldd", program)
	if !strings.Contains(strings.ReplaceAll(out, "/lib/pkgconfig/../..", ""), prefix+"/lib/libmpi_abi.so.1") {
		t.Fatalf("%s links:\n%s", program, out)
	}
	if out := testenv.Run(t, prefix+"/bin/mpirun", "-n", "4", program); out != "" {
		t.Errorf("%s printed:\n%s", program, out)
	}
}

const (
	setPath      = `export PATH="$P/bin:$PATH"; `
	setPkgConfig = `export PKG_CONFIG_PATH="$P/lib/pkgconfig"; `
)

// Each script builds the project in $S on the installation in $P, as docs/installing.md says to.
var buildSystems = []struct{ name, program, script string }{
	{"cmake", "cmake", `cmake -S "$S" -B . -DMPI_HOME="$P"; cmake --build .
		grep -Fx "MPIEXEC_EXECUTABLE:FILEPATH=$P/bin/mpiexec" CMakeCache.txt`},
	{"meson", "meson", setPath + setPkgConfig + `meson setup . "$S"; ninja -j 1`},
	{"meson with wrappers", "meson", setPath + `meson setup -Dmethod=config-tool . "$S"; ninja -j 1`},
	{"autoconf", "autoconf", setPath + `autoconf -I /usr/share/aclocal -o configure "$S/configure.ac"
		./configure --srcdir="$S"; make`},
	{"pkg-config", "pkg-config", setPkgConfig + `make -f "$S/pkg-config.mk"`},
}

// buildProject builds a folder of testdata with each system. CI has two other MPIs to mistake for Covey.
func buildProject(t *testing.T, folder string, programs ...string) {
	testenv.Slow(t, "it runs five build systems")
	prefix := relocate(t)
	for _, system := range buildSystems {
		t.Run(system.name, func(t *testing.T) {
			t.Parallel()
			testenv.Program(t, system.program, system.program)
			if _, err := os.Stat("/usr/share/aclocal/ax_mpi.m4"); err != nil && system.program == "autoconf" {
				testenv.Missing(t, "the macro AX_MPI is missing: install the package autoconf-archive")
			}
			sources, build := t.TempDir(), t.TempDir() // configure refuses a path with a space, as the checkout's may be
			testenv.Run(t, "cp", "-R", "testdata/install", "testdata/ring.c", "testdata/check.h", sources)
			inShell(t, build, system.script, "P="+prefix, "S="+filepath.Join(sources, folder))
			for _, program := range programs {
				runsOn(t, prefix, filepath.Join(build, program))
			}
		})
	}
}

func TestCAndCXXProjectsFindAMovedInstallation(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "c++", "g++")
	buildProject(t, "install", "ring", "sum")
}

func TestFortranProjectsFindAMovedInstallation(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "gfortran", "gfortran")
	buildProject(t, "install/fortran", "ranks")
}
