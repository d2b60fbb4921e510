package test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/test/testenv"
)

func write(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// relocate copies the installation to a folder with a space in its name.
func relocate(t *testing.T) string {
	prefix := filepath.Join(t.TempDir(), "my mpi")
	testenv.Run(t, "cp", "-RP", testenv.Prefix(t), prefix)
	return prefix
}

func TestMovedInstallationUsesOnlyItsOwnFiles(t *testing.T) {
	t.Parallel()
	prefix, program := relocate(t), filepath.Join(t.TempDir(), "ring")
	testenv.Run(t, prefix+"/bin/mpicc", "-o", program, "testdata/ring.c")
	if out := testenv.Run(t, "ldd", program); !strings.Contains(out, prefix+"/lib/libmpi_abi.so.1") {
		t.Errorf("the program links:\n%s", out)
	}
	write(t, prefix+"/etc/openmpi-mca-params.conf", "mpi_show_mca_params = file\n")
	for _, command := range [][]string{{program}, {prefix + "/bin/mpiexec", "-n", "2", program}, {prefix + "/bin/ompi_info", "--all"}} {
		cmd := testenv.Command(t, command[0], command[1:]...)
		cmd.Env = append(cmd.Env, "OMPI_MCA_mca_base_param_files=", "HOME="+t.TempDir())
		if out := testenv.Output(t, cmd); !strings.Contains(out, prefix+"/etc/openmpi-mca-params.conf:1") {
			t.Errorf("%s did not read the installation's parameter file:\n%s", cmd, out)
		}
	}
}

func TestHeaderIsStrictCAndCXX(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "c++", "g++")
	source := write(t, t.TempDir()+"/a.c", "#include <mpi.h>\nint main(void) { return MPI_SUCCESS; }\n")
	for compiler, standard := range map[string]string{"mpicc": "-std=c89", "mpicxx": "-std=c++11"} {
		testenv.Run(t, tool(t, compiler), standard, "-pedantic", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", source)
	}
}

// foreignHeader returns a folder whose mpi.h is MPICH's header for the standard ABI.
func foreignHeader(t *testing.T) string {
	path := os.Getenv("MPICH_ABI_HEADER")
	if path == "" {
		testenv.Missing(t, "install conda-forge's package mpich, version 5, and set MPICH_ABI_HEADER to its include/mpi_abi.h")
	}
	return filepath.Dir(write(t, t.TempDir()+"/mpi.h", string(read(t, path))))
}

// compileAgainst builds a program with the mpi.h in a folder, and our library.
func compileAgainst(t *testing.T, include, source string) string {
	program, lib := t.TempDir()+"/program", testenv.Prefix(t)+"/lib"
	testenv.Run(t, "cc", "-I"+include, "-o", program, source, "-L"+lib, "-Wl,-rpath,"+lib, "-lmpi_abi")
	return program
}

func TestConstantsEqualMPICHs(t *testing.T) {
	t.Parallel()
	theirs := foreignHeader(t)
	var expressions []string
	for _, match := range regexp.MustCompile(`(?m)^#define (MPI_[A-Z0-9_]+) +\S|^ +(MPI_[A-Z0-9_]+) += `).FindAllSubmatch(read(t, theirs, "mpi.h"), -1) {
		expressions = append(expressions, string(match[1])+string(match[2]))
	}
	if len(expressions) < 360 {
		t.Fatalf("found only %d constants", len(expressions))
	}
	expressions = append(expressions, "sizeof(MPI_Status)", "_Alignof(MPI_Status)", "offsetof(MPI_Status, MPI_TAG)",
		"offsetof(MPI_Status, MPI_ERROR)", "sizeof(MPI_Aint)", "sizeof(MPI_Offset)", "sizeof(MPI_Count)")
	var body strings.Builder
	for _, e := range expressions {
		fmt.Fprintf(&body, "printf(\"%[1]s is %%lld in %%zu bytes\\n\", (long long)(%[1]s), sizeof(%[1]s));\n", e)
	}
	source := write(t, t.TempDir()+"/print.c", "#include <mpi.h>\n#include <stddef.h>\n#include <stdio.h>\nint main(void) {\n"+body.String()+"}\n")
	ours := strings.Split(testenv.Run(t, compile(t, source)), "\n")
	for line := range strings.SplitSeq(testenv.Run(t, compileAgainst(t, theirs, source)), "\n") {
		if !slices.Contains(ours, line) {
			t.Errorf("only in MPICH's header, %s", line)
		}
	}
}

func TestProgramCompiledWithMPICHsHeaderRuns(t *testing.T) {
	t.Parallel()
	theirs := foreignHeader(t)
	quiet(t, "-n", "3", compileAgainst(t, theirs, "testdata/p2p_modes.c"))
	quiet(t, "-n", "2", compileAgainst(t, theirs, "testdata/p2p_errors.c"))
}
