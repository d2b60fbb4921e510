package test

import (
	"cmp"
	"compress/gzip"
	"debug/elf"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/test/testenv"
)

// mpifort runs the wrapper in a new folder, where the compiler leaves its modules, and returns the program.
func mpifort(t *testing.T, args ...string) string {
	t.Helper()
	testenv.Program(t, "gfortran", "gfortran")
	command := testenv.Command(t, tool(t, "mpifort"), append([]string{"-g", "-ffree-line-length-none", "-o", "program"}, args...)...)
	command.Dir = t.TempDir()
	testenv.Output(t, command)
	return filepath.Join(command.Dir, "program")
}

func TestFortranPrograms(t *testing.T) {
	t.Parallel()
	folder := filepath.Join(testenv.Root(t), "libmpi/test/testdata/fortran")
	files, _ := filepath.Glob(folder + "/*.f*")
	for _, file := range files {
		name := strings.TrimSuffix(file, filepath.Ext(file))
		sizes := regexp.MustCompile(`(?m)^[!C] +ranks: (.*)$`).FindSubmatch(read(t, file))
		if filepath.Base(name) == "check" {
			continue
		}
		t.Run(filepath.Base(name), func(t *testing.T) {
			t.Parallel()
			if sizes == nil {
				t.Fatalf(`%s needs a comment line such as "ranks: 1 4"`, file)
			}
			sources, _ := filepath.Glob(name + ".*")
			// The optimizer is what finds a buffer that is declared wrongly.
			program := mpifort(t, append(sources, folder+"/check.f90", "-O2")...)
			for size := range strings.FieldsSeq(string(sizes[1])) {
				quiet(t, "-n", size, program)
			}
		})
	}
}

func TestMpifHIsCleanInBothSourceForms(t *testing.T) {
	t.Parallel()
	source := write(t, t.TempDir()+"/a.f", "      implicit none\n      include 'mpif.h'\n      end\n")
	for _, form := range []string{"-ffixed-form", "-ffree-form"} {
		mpifort(t, form, "-std=f95", "-Wall", "-Wno-unused-parameter", "-Werror", "-fsyntax-only", source)
	}
}

func TestMpifHHasSizeofWhateverRealsArePromotedTo(t *testing.T) {
	t.Parallel()
	source := write(t, t.TempDir()+"/a.f90", `include 'mpif.h'
real :: x(2, 3)
complex :: z
call MPI_SIZEOF(x, m, ierror)
call MPI_SIZEOF(z, n, ierror)
if (m /= storage_size(x) / 8 .or. n /= 2 * m) error stop
end
`)
	for _, flag := range []string{"-std=f2008", "-fdefault-real-8", "-freal-4-real-8", "-freal-8-real-4"} {
		testenv.Run(t, mpifort(t, flag, source))
	}
}

func TestModulesRefuseAWrongArgument(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "gfortran", "gfortran")
	for source, want := range map[string]string{
		"use mpi\ncall MPI_Barrier(MPI_COMM_WORLD)\nend\n":  "Missing actual argument",
		"use mpi_f08\ncall MPI_Barrier(MPI_INTEGER)\nend\n": "no specific subroutine",
	} {
		out, err := testenv.Command(t, tool(t, "mpifort"), "-fsyntax-only", write(t, t.TempDir()+"/a.f90", source)).CombinedOutput()
		if err == nil || !strings.Contains(string(out), want) {
			t.Errorf("%q gave %v:\n%s", source, err, out)
		}
	}
}

func TestEveryBindingRefusesDefaultIntegersOf8Bytes(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "gfortran", "gfortran")
	for binding, want := range map[string]string{
		"include 'mpif.h'": "mpif.h cannot be used with -fdefault-integer-8", "use mpi": "Type mismatch", "use mpi_f08": "no specific subroutine",
	} {
		source := write(t, t.TempDir()+"/a.f90", binding+"\ncall MPI_Comm_size(MPI_COMM_WORLD, n, i)\nend\n")
		out, err := testenv.Command(t, tool(t, "mpifort"), "-fdefault-integer-8", "-fsyntax-only", source).CombinedOutput()
		if err == nil || !strings.Contains(string(out), want) {
			t.Errorf("%s gave %v:\n%s", binding, err, out)
		}
	}
}

// Which of these buffers gfortran mishandles depends on its version, so each must be refused or right.
func TestMpifortRefusesOnlyTheBuffersThatGfortranMishandles(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "gfortran", "gfortran")
	source := filepath.Join(testenv.Root(t), "libmpi/test/testdata/buffers.F90")
	for buffer, sound := range map[string]bool{
		"p%x": false, "p%name": false, "p%v(2)": false, "pointed%x": false, "outer%p%x": false, "z%im": false, "q(2:3)": false,
		"p(:)%x": true, "p(:)%name": true, "outer%p(2:3)%x": true, "z(:)%im": true, "q": true, "words": true, "row(2:3)": true,
	} {
		t.Run(buffer, func(t *testing.T) {
			t.Parallel()
			command := testenv.Command(t, tool(t, "mpifort"), "-DBUFFER="+buffer, "-o", "program", source)
			command.Dir = t.TempDir()
			out, err := command.CombinedOutput()
			if err == nil {
				quiet(t, "-n", "1", command.Dir+"/program")
			} else if sound || !regexp.MustCompile(`buffers.F90:\d+: gfortran would give mpi_irecv a wrong address`).Match(out) {
				t.Errorf("%v:\n%s", err, out)
			}
		})
	}
}

func TestMpifortRefusesTheStringsThatGfortran11Shortens(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "gfortran", "gfortran")
	testenv.Program(t, "gfortran-11", "gfortran-11")
	for buffer, sound := range map[string]bool{"'hello'": false, "constant": false, "'x'": true, "word": true, "trim(word)": true, "['ab', 'cd']": true, "7_1": true} {
		source := write(t, t.TempDir()+"/a.f90", "use mpi_f08\ncharacter(5), parameter :: constant = 'hello'\ncharacter(5) :: word = constant, got\n"+
			"call MPI_Allgather("+buffer+", n, MPI_BYTE, got, n, MPI_BYTE, MPI_COMM_SELF)\nend\n")
		for _, compiler := range []string{"gfortran-11", "gfortran"} {
			command := testenv.Command(t, tool(t, "mpifort"), "-fsyntax-only", source)
			command.Env = append(command.Env, "OMPI_FC="+compiler)
			out, err := command.CombinedOutput()
			refused := strings.Contains(string(out), "a.f90:4: this gfortran would give mpi_allgather only the first character")
			if (err != nil) != refused || sound && refused || !sound && !refused && compiler == "gfortran-11" {
				t.Errorf("%s with %s gave %v:\n%s", buffer, compiler, err, out)
			}
		}
	}
}

// sharedLibrary returns the names that an installed library defines, and the libraries that it needs.
func sharedLibrary(t *testing.T, name string) (defined, needed []string) {
	t.Helper()
	testenv.Program(t, "gfortran", "gfortran")
	file, err := elf.Open(filepath.Join(testenv.Prefix(t), "lib", name))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	symbols, _ := file.DynamicSymbols()
	for _, symbol := range symbols {
		if symbol.Section != elf.SHN_UNDEF {
			defined = append(defined, symbol.Name)
		}
	}
	needed, _ = file.ImportedLibraries()
	return defined, needed
}

func TestEveryFunctionOfCIsInFortranWithAProfilingName(t *testing.T) {
	t.Parallel()
	inC, _ := sharedLibrary(t, "libmpi_abi.so")
	inFortran, _ := sharedLibrary(t, "libmpi_abi_fortran.so")
	onlyInC := regexp.MustCompile(`^PMPI_T_|_(c|toint|fromint|c2f|f2c|c2f08|f082c)$`)
	for _, name := range inC {
		if !strings.HasPrefix(name, "PMPI_") || onlyInC.MatchString(name) {
			continue
		}
		if symbol := strings.ToLower(name) + "_"; !slices.Contains(inFortran, symbol) || !slices.Contains(inFortran, symbol[1:]) {
			t.Errorf("Fortran lacks %s or %s", symbol, symbol[1:])
		}
	}
}

func TestEveryProcedureOfTheModulesIsDefined(t *testing.T) {
	t.Parallel()
	defined, _ := sharedLibrary(t, "libmpi_abi_fortran.so")
	external := regexp.MustCompile(`'(p?mpi_\w+)'\s+'\w*'\s+'(\w*)'\s+\d+\s+\(\(\s*PROCEDURE\s[^)]*\sEXTERNAL[^)]*\)`)
	for _, name := range []string{"mpi.mod", "mpi_f08.mod"} {
		file, err := os.Open(filepath.Join(testenv.Prefix(t), "include", name))
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		unzipped, err := gzip.NewReader(file)
		if err != nil {
			t.Fatal(err)
		}
		content, _ := io.ReadAll(unzipped)
		procedures := external.FindAllStringSubmatch(string(content), -1)
		if len(procedures) < 700 {
			t.Errorf("found only %d procedures in %s", len(procedures), name)
		}
		for _, p := range procedures {
			if !strings.Contains(p[0], "ABSTRACT") && !slices.Contains(defined, cmp.Or(p[2], p[1]+"_")) {
				t.Errorf("%s declares %s, which the library lacks", name, p[1])
			}
		}
	}
}

func TestNoLibraryNeedsFortransRuntime(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"libmpi_abi.so", "libcovey.so", "libmpi_abi_fortran.so"} {
		if _, needed := sharedLibrary(t, name); strings.Contains(strings.Join(needed, " "), "fortran") {
			t.Errorf("%s needs %v", name, needed)
		}
	}
}

func TestMakeSaysThatItLeavesFortranOut(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "make", "make")
	out := testenv.Run(t, "make", "-C", testenv.Root(t), "--old-file=c", "fortran", "FC=absent-compiler", "BUILD="+t.TempDir())
	if !strings.Contains(out, "Fortran is left out: absent-compiler is missing") {
		t.Errorf("it printed:\n%s", out)
	}
}
