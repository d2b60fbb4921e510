package test

import (
	"debug/elf"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/test/testenv"
)

var mpiFunction = regexp.MustCompile(`^P?(MPI_|MPIX_Comm_)`)

// functions returns MPI's functions among the symbols that a file defines, or else among those it needs.
func functions(t *testing.T, path string, defined bool) map[string]bool {
	t.Helper()
	file, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	list := file.DynamicSymbols
	if file.Type == elf.ET_REL {
		list = file.Symbols
	}
	symbols, err := list()
	if err != nil {
		t.Fatal(err)
	}
	names := map[string]bool{}
	for _, s := range symbols {
		if (s.Section != elf.SHN_UNDEF) == defined && elf.ST_TYPE(s.Info) != elf.STT_OBJECT && mpiFunction.MatchString(s.Name) {
			names[s.Name] = true
		}
	}
	return names
}

func library(t *testing.T, name string) string { return filepath.Join(testenv.Prefix(t), "lib", name) }

func lacking(all, some map[string]bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool { return some[name] })
}

func TestTheLibraryExportsWhatItsHeaderDeclaresUnderBothNames(t *testing.T) {
	t.Parallel()
	header, err := os.ReadFile(filepath.Join(testenv.Prefix(t), "include", "mpi.h"))
	if err != nil {
		t.Fatal(err)
	}
	declared := map[string]bool{}
	for _, match := range regexp.MustCompile(`(?m)^\w+ P?(MPIX?_\w+)\(`).FindAllSubmatch(header, -1) {
		declared[string(match[1])], declared["P"+string(match[1])] = true, true
	}
	exported := functions(t, library(t, "libmpi_abi.so.1"), true)
	if absent, extra := lacking(declared, exported), lacking(exported, declared); len(absent)+len(extra) > 0 {
		t.Errorf("not exported: %v\nnot declared: %v", absent, extra)
	}
	const inTheStandard = 664
	if len(declared) < 2*inTheStandard {
		t.Errorf("the header declares only %d functions", len(declared)/2)
	}
}

// A tool replaces a name, so it would see any call that the library made through the loader.
func TestTheLibraryNeverCallsItsOwnFunctionsByName(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"libmpi_abi.so.1", "libcovey.so"} {
		relocations := testenv.Run(t, "readelf", "--relocs", "--wide", library(t, name))
		if calls := regexp.MustCompile(`\bMPI_\w+`).FindAllString(relocations, -1); calls != nil || !strings.Contains(relocations, "pthread_") {
			t.Errorf("%s refers to %v, among these:\n%.500s", name, calls, relocations)
		}
	}
}

func TestSomeProgramCallsEachFunction(t *testing.T) {
	t.Parallel()
	data := filepath.Join(testenv.Root(t), "libmpi", "test", "testdata")
	sources, _ := filepath.Glob(filepath.Join(data, "*.c"))
	for _, folder := range []string{"faults", "hazards", "spawn"} {
		more, _ := filepath.Glob(filepath.Join(data, folder, "*.c"))
		sources = append(sources, more...)
	}
	object, called := filepath.Join(t.TempDir(), "program.o"), map[string]bool{}
	for _, source := range sources {
		testenv.Run(t, tool(t, "mpicc"), "-std=gnu11", "-I"+data, "-c", "-o", object, source)
		maps.Copy(called, functions(t, object, false))
	}
	exported := functions(t, library(t, "libmpi_abi.so.1"), true)
	maps.DeleteFunc(exported, func(name string, _ bool) bool { return name[0] == 'P' || called["P"+name] })
	if idle := lacking(exported, called); len(idle) > 0 {
		t.Errorf("no program under testdata calls %v", idle)
	}
}
