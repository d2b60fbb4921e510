package test

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/test/testenv"
)

var abiLibraries = map[string]string{"openmpi": "lib/covey/openmpi/libmpi.so.40", "mpich": "lib/covey/mpich/libmpi.so.12"}

func abiLibrary(t *testing.T, abi string) string {
	return filepath.Join(testenv.Prefix(t), abiLibraries[abi])
}

// compileFor builds a C file with a peer's header.
func compileFor(t *testing.T, peer testenv.Peer, source string, flags ...string) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), strings.TrimSuffix(filepath.Base(source), ".c"))
	args := []string{"-w", "-pthread", "-Itestdata", "-o", program, source, "-lm"}
	testenv.Run(t, "gcc", slices.Concat(args, peer.Flags, flags)...)
	return program
}

// greeting matches the line of hello.c. The library's version starts as MPI.jl expects of each ABI.
func greeting(ranks string) *regexp.Regexp {
	return regexp.MustCompile(`^` + ranks + ` ranks on (Open MPI v4\.1\.\d+ .*Covey .* Open MPI|MPICH Version:\t5\.0\.0\nCovey .* MPICH) ABI\n$`)
}

// greets runs mpirun, whose two ranks must say that they run on Covey.
func greets(t *testing.T, args ...string) {
	t.Helper()
	out := testenv.Run(t, tool(t, "mpirun"), append([]string{"--oversubscribe", "-n", "2"}, args...)...)
	if !greeting("2").MatchString(out) {
		t.Errorf("mpirun %s printed:\n%s", strings.Join(args, " "), out)
	}
}

func TestMpirunSwapsCoveyInHoweverAProgramFindsItsMPI(t *testing.T) {
	t.Parallel()
	loader := compileFor(t, testenv.Peer{}, "testdata/abi/loader.c")
	testenv.EachPeer(t, func(t *testing.T, peer testenv.Peer) {
		const hello = "testdata/abi/hello.c"
		actual, _ := filepath.EvalSymlinks(peer.Library)
		linked := compileFor(t, peer, hello, peer.Library)
		pinned := compileFor(t, peer, hello, peer.Library, "-no-pie", "-fno-pic", "-Wl,--disable-new-dtags,-z,now,-rpath,"+filepath.Dir(actual))
		module := compileFor(t, peer, hello, peer.Library, "-shared", "-fPIC")
		for _, args := range [][]string{
			{linked}, {pinned}, {"sh", "-c", "true && " + pinned},
			{loader, module}, {loader, peer.Library, module}, {loader, actual, module},
			{"--abi", peer.ABI, pinned}, {"--abi", strings.ToUpper(peer.ABI), loader, module},
		} {
			greets(t, args...)
		}
		if out := testenv.Run(t, tool(t, "mpirun"), "-n", "1", "--abi", "none", "ldd", linked); strings.Contains(out, testenv.Prefix(t)) {
			t.Errorf("with --abi none:\n%s", out)
		}
	})
}

func TestRanksOfDifferentABIsShareAJob(t *testing.T) {
	t.Parallel()
	native := compile(t, "testdata/abi/hello.c")
	testenv.EachPeer(t, func(t *testing.T, peer testenv.Peer) {
		foreign := compileFor(t, peer, "testdata/abi/hello.c", peer.Library)
		greets(t, "-n", "1", foreign, ":", "-n", "1", native)
		greets(t, native, foreign) // it spawns that
		greets(t, foreign, foreign)
	})
}

// withoutPeers runs a shell command where the libraries of Open MPI and MPICH cannot be found.
func withoutPeers(t *testing.T, peer testenv.Peer, script string, args ...string) string {
	t.Helper()
	if err := testenv.Command(t, "unshare", "--map-root-user", "--mount", "true").Run(); err != nil {
		testenv.Missing(t, "unshare cannot make a mount namespace (%v); install util-linux", err)
	}
	const hide = `for file in "$LIB"/libmpi*.so.*.* "$LIB"/libopen-*.so.*.*; do mount --bind /dev/null "$file"; done; `
	actual, _ := filepath.EvalSymlinks(peer.Library)
	cmd := testenv.Command(t, "unshare", append([]string{"--map-root-user", "--mount", "sh", "-ec", hide + script}, args...)...)
	cmd.Env = append(cmd.Env, "LIB="+filepath.Dir(actual))
	return testenv.Output(t, cmd)
}

func TestCXXProgramsBuiltWithAPeerRun(t *testing.T) {
	t.Parallel()
	testenv.EachPeer(t, func(t *testing.T, peer testenv.Peer) {
		testenv.Program(t, "g++", "g++")
		program := filepath.Join(t.TempDir(), "bindings")
		testenv.Run(t, testenv.Program(t, "mpicxx."+peer.ABI, "lib"+peer.ABI+"-dev"), "-w", "-Wl,-z,now", "-o", program, "testdata/abi/bindings.cc")
		if out := withoutPeers(t, peer, `"$0" --oversubscribe -n 2 "$1" throws`, tool(t, "mpirun"), program); !greeting("2").MatchString(out) {
			t.Error(out)
		}
		if strings.Contains(peer.Header(t), "OMPI_HAVE_CXX_EXCEPTION_SUPPORT 0") {
			if out := testenv.Run(t, tool(t, "mpirun"), "--oversubscribe", "-n", "2", program); !strings.Contains(out, "without C++ exceptions") {
				t.Error(out)
			}
		}
	})
}

func TestAProgramLinkedToOpenMPIsInnerLibrariesRunsWithoutThem(t *testing.T) {
	t.Parallel()
	testenv.EachPeer(t, func(t *testing.T, peer testenv.Peer) {
		if peer.ABI != "openmpi" {
			return
		}
		program := compileFor(t, peer, helloSource, "-Wl,--no-as-needed", peer.Library, "-l:libopen-pal.so.40", "-l:libopen-rte.so.40")
		// Without its cache the loader comes to its last folders, as it does where Open MPI is not installed.
		loader := regexp.MustCompile(`interpreter: (\S+)]`).FindStringSubmatch(testenv.Run(t, "readelf", "-l", program))[1]
		greets(t, loader, "--inhibit-cache", program)
		if out := testenv.Run(t, tool(t, "mpirun"), "-n", "1", loader, "--inhibit-cache", "--list", program); strings.Contains(out, "/libopen-") {
			t.Error(out)
		}
	})
}

func TestTheCXXLibraryHasWhatProgramsTakeFromThePeers(t *testing.T) {
	t.Parallel()
	// A program has the inline functions itself, and the rest of these are the peer's own business.
	unwanted := regexp.MustCompile(`^ompi_cxx_|^MPIR_|_(attr_intercept|invoke|fctn|throw_exception)$|version_string|InitDatatypeNames`)
	names := map[string]string{"openmpi": "libmpi_cxx.so", "mpich": "libmpichcxx.so"}
	testenv.EachPeer(t, func(t *testing.T, peer testenv.Peer) {
		ours := exports(t, filepath.Join(filepath.Dir(abiLibrary(t, peer.ABI)), "lib", names[peer.ABI]))
		for line := range strings.Lines(testenv.Run(t, "nm", "-D", "-P", "--defined-only", filepath.Join(filepath.Dir(peer.Library), names[peer.ABI]))) {
			words := strings.Fields(line) // a name, a type, an address and a size
			size, exported := ours[words[0]]
			sized := words[1] == "B" || words[1] == "R" || words[1] == "V"
			if words[1] != "W" && !unwanted.MatchString(words[0]) && (!exported || sized && fmt.Sprintf("%x", size) != words[3]) {
				t.Errorf("ours has %#x bytes of %s", size, line)
			}
		}
	})
}

func TestOpenMPIsOwnConstantsAndAliasedBuffersWork(t *testing.T) {
	t.Parallel()
	testenv.EachPeer(t, func(t *testing.T, peer testenv.Peer) {
		if peer.ABI != "openmpi" {
			return
		}
		program := compileFor(t, peer, "testdata/abi/openmpi.c", peer.Library)
		quiet(t, "--oversubscribe", "-n", "2", program)
		quiet(t, "--oversubscribe", "-n", "2", "--bind-to", "none", program)
		quiet(t, "--oversubscribe", "-n", "2", "--check", program, "checked")
	})
}

func TestADeadlockReportNamesAPrebuiltProgramsLine(t *testing.T) {
	t.Parallel()
	testenv.EachPeer(t, func(t *testing.T, peer testenv.Peer) {
		source := filepath.Join(t.TempDir(), "stuck.c")
		text := "#include <mpi.h>\nint main(void) {\nMPI_Init(0, 0);\nMPI_Recv(0, 0, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);\n}\n"
		if err := os.WriteFile(source, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		out, _ := testenv.Command(t, tool(t, "mpirun"), "-n", "1", compileFor(t, peer, source, "-g", peer.Library)).CombinedOutput()
		if !strings.Contains(string(out), "MPI_Recv at stuck.c:4") {
			t.Error(string(out))
		}
	})
}

func TestOtherProgramsLoadNoMPI(t *testing.T) {
	t.Parallel()
	if out := testenv.Run(t, tool(t, "mpirun"), "-n", "1", "cat", "/proc/self/maps"); strings.Contains(out, "libmpi") || strings.Contains(out, "libcovey.so") {
		t.Error(out)
	}
}

func TestTheTranslationKeepsEachABIsMeanings(t *testing.T) {
	t.Parallel()
	testenv.EachPeer(t, func(t *testing.T, peer testenv.Peer) {
		program := compileFor(t, peer, "testdata/abi/translation.c", abiLibrary(t, peer.ABI))
		if out := testenv.Run(t, tool(t, "mpirun"), "--oversubscribe", "-n", "2", program); !regexp.MustCompile(`^covey: (OMPI_Affinity_str|MPIX_Grequest_class_allocate) is .* does not have\n$`).MatchString(out) {
			t.Error(out)
		}
	})
}

// laterFunctions writes a header that adds to a peer's the functions of later versions of MPI,
// where it has their types.
func laterFunctions(t *testing.T, peer testenv.Peer) string {
	theirs := peer.Header(t)
	name, known := regexp.MustCompile(`\bMPI_\w+`), map[string]bool{}
	for _, word := range name.FindAllString(theirs, -1) {
		known[word] = true
	}
	ours, err := os.ReadFile("../include/mpi.h")
	if err != nil {
		t.Fatal(err)
	}
	header := "#define _GNU_SOURCE\n#include <mpi.h>\n#include <stdint.h>\n"
	for _, line := range regexp.MustCompile(`(?m)^(int|typedef \w+) MPI_\w+\(.*\n`).FindAllString(string(ours), -1) {
		if words := name.FindAllString(line, -1); !known[words[0]] && !slices.ContainsFunc(words[1:], func(w string) bool { return !known[w] }) {
			header, known[words[0]] = header+line, true
		}
	}
	path := filepath.Join(t.TempDir(), "later.h")
	if err := os.WriteFile(path, []byte(header), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// These programs of testdata need no constant or type that Debian's Open MPI, or its MPICH, lacks.
const forBoth = `attributes collective_errors collective_neighbors collectives datatype_messages file_access file_errors
	large_counts op_user p2p_errors p2p_modes p2p_wait profiling request_kinds windows`

var portable = map[string]string{"openmpi": forBoth, "mpich": forBoth + " datatype_errors file_datarep fortran_from_c sessions_only tools"}

func TestProgramsPassWithAPeersHeader(t *testing.T) {
	t.Parallel()
	testenv.EachPeer(t, func(t *testing.T, peer testenv.Peer) {
		later := laterFunctions(t, peer)
		for name := range strings.FieldsSeq(portable[peer.ABI]) {
			t.Run(name, func(t *testing.T) {
				source, err := os.ReadFile("testdata/" + name + ".c")
				if err != nil {
					t.Fatal(err)
				}
				sizes := directives(source, "ranks")[0]
				program := compileFor(t, peer, "testdata/"+name+".c", "-include", later, abiLibrary(t, peer.ABI))
				quiet(t, "--oversubscribe", "-n", sizes[len(sizes)-1], program)
			})
		}
	})
}

func TestFortranProgramsBuiltWithAPeerRun(t *testing.T) {
	t.Parallel()
	testenv.EachPeer(t, func(t *testing.T, peer testenv.Peer) {
		testenv.Program(t, "gfortran", "gfortran")
		wrapper, folder := testenv.Program(t, "mpif90."+peer.ABI, "lib"+peer.ABI+"-dev"), t.TempDir()
		for _, kind := range []string{"77", "90", "8"} {
			program := filepath.Join(folder, kind)
			testenv.Run(t, wrapper, "-w", "-fallow-argument-mismatch", "-ffree-line-length-none", "-DINTERFACE="+kind, "-D"+strings.ToUpper(peer.ABI), "-J"+folder, "-o", program, "testdata/abi/interfaces.F90")
			greets(t, program)
		}
	})
}

// exports returns the size of each symbol that a library defines.
func exports(t *testing.T, path string) map[string]uint64 {
	file, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	symbols, _ := file.DynamicSymbols()
	sizes := map[string]uint64{}
	for _, s := range symbols {
		if s.Section != elf.SHN_UNDEF {
			sizes[s.Name] = s.Size
		}
	}
	return sizes
}

func TestAnABIsLibraryHasWhatThePeersHeaderDeclares(t *testing.T) {
	t.Parallel()
	// Names that are macros in C, and profiling names that no tool uses.
	unwanted := regexp.MustCompile(`^MPI_.*_FN|^PMPIX_.*_support`)
	testenv.EachPeer(t, func(t *testing.T, peer testenv.Peer) {
		ours, theirs := exports(t, abiLibrary(t, peer.ABI)), exports(t, peer.Library)
		header := peer.Header(t)
		for _, name := range regexp.MustCompile(`\b(P?MPIX?_[A-Z]\w+|OMPI_C_\w+|MPIR_Dup_fn|ompi_\w+)`).FindAllString(header, -1) {
			size, exported := ours[name]
			if want, theyDo := theirs[name]; theyDo && (!exported || strings.HasPrefix(name, "ompi_") && size != want) && !unwanted.MatchString(name) {
				t.Errorf("%s has %d bytes, and %d in the peer", name, size, want)
			}
		}
		// mpi4py tells the two apart by this.
		if _, has := ours["ompi_mpi_comm_self"]; has != (peer.ABI == "openmpi") {
			t.Errorf("ompi_mpi_comm_self is exported: %v", has)
		}
	})
}

// runPrebuilt runs one of Debian's programs in a folder, with every symbol bound as it loads. It checks
// that the program loaded the ABI's library and the core.
func runPrebuilt(t *testing.T, abi, folder string, args ...string) string {
	t.Helper()
	logs := t.TempDir()
	out := testenv.Run(t, tool(t, "mpirun"), append([]string{"--oversubscribe", "--wdir", folder, "-x", "LD_BIND_NOW=1", "-x", "LD_DEBUG=libs", "-x", "LD_DEBUG_OUTPUT=" + logs + "/log"}, args...)...)
	files, _ := filepath.Glob(logs + "/log.*")
	if len(files) == 0 {
		t.Fatal("the loader wrote no log")
	}
	for _, file := range files {
		log, _ := os.ReadFile(file)
		if started := regexp.MustCompile(`calling init: (.*/lib(mpi\.|mpich\.|covey\.).*)`).FindAllSubmatch(log, -1); len(started) != 2 || string(started[0][1]) != abiLibrary(t, abi) {
			t.Errorf("a rank loaded %q", started)
		}
	}
	return out
}

func TestDebiansNetPIPEKeepsItsDataIntact(t *testing.T) {
	t.Parallel()
	for abi, name := range map[string]string{"openmpi": "openmpi", "mpich": "mpich2"} {
		out := runPrebuilt(t, abi, t.TempDir(), "-n", "2", testenv.Program(t, "NP"+name, "netpipe-"+name), "-i", "-n", "5", "-u", "1000000")
		if strings.Count(out, "Integrity check passed") < 30 || strings.Contains(out, "failed") {
			t.Errorf("%s:\n%s", abi, out)
		}
	}
}

func TestDebiansPTScotchPartitionsAGraph(t *testing.T) {
	t.Parallel()
	partition, folder := testenv.Program(t, "dgpart", "ptscotch"), t.TempDir()
	// A path of 4 vertices, which is best cut in the middle.
	write(t, folder+"/path.grf", "0\n4 6\n0 000\n1 1\n2 0 2\n2 1 3\n1 2\n")
	runPrebuilt(t, "openmpi", folder, "-n", "2", partition, "2", "path.grf", "parts")
	if got := strings.Join(strings.Fields(string(read(t, folder, "parts"))), " "); got != "4 0 0 1 0 2 1 3 1" && got != "4 0 1 1 1 2 0 3 0" {
		t.Errorf("the vertices and their parts are %s", got)
	}
}

func TestDebiansHPCCSucceeds(t *testing.T) {
	t.Parallel()
	hpcc, folder := testenv.Program(t, "hpcc", "hpcc"), t.TempDir()
	// The values of HPL's input, one to a line, for a matrix of 200 on a grid of 1 by 2. Then those of PTRANS.
	input := strings.Join(strings.Fields("title title HPL.out 8 1 200 1 40 0 1 1 2 16.0 1 2 1 4 1 2 1 1 1 1 1 1 2 64 0 0 1 8 - 0 0 0 0"), "\n")
	if err := os.WriteFile(filepath.Join(folder, "hpccinf.txt"), fmt.Appendln(nil, input), 0o644); err != nil {
		t.Fatal(err)
	}
	runPrebuilt(t, "openmpi", folder, "-n", "2", hpcc)
	if report, err := os.ReadFile(filepath.Join(folder, "hpccoutf.txt")); err != nil || !strings.Contains(string(report), "\nSuccess=1\n") || !strings.Contains(string(report), "\nHPL_N=200\n") {
		t.Errorf("%v\n%s", err, report)
	}
}
