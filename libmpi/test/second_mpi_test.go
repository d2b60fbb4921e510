package test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/test/testenv"
)

const helloSource = "testdata/abi/hello.c"

// refusesTwoMPIs runs a command, which must fail and name a library of each ABI before it prints a result.
func refusesTwoMPIs(t *testing.T, abis [2]string, command ...string) {
	t.Helper()
	titles := map[string]string{"standard": "the standard ABI", "openmpi": "Open MPI's ABI", "mpich": "MPICH's ABI"}
	out, err := testenv.Command(t, command[0], command[1:]...).CombinedOutput()
	for _, abi := range abis {
		named := regexp.MustCompile(`/libmpi\S+, with ` + titles[abi]).Match(out)
		if err == nil || !named || strings.Contains(string(out), "ranks on") {
			t.Errorf("%s gave %v:\n%s", strings.Join(command, " "), err, out)
			return
		}
	}
}

func TestAProcessWithCoveysABIAndAnotherIsRefused(t *testing.T) {
	t.Parallel()
	loader := compileFor(t, testenv.Peer{}, "testdata/abi/loader.c")
	late := compile(t, "testdata/abi/late.c")
	ours := compile(t, helloSource, "-shared", "-fPIC")
	testenv.EachPeer(t, func(t *testing.T, peer testenv.Peer) {
		theirs := compileFor(t, peer, helloSource, peer.Library, "-shared", "-fPIC")
		for _, command := range [][]string{
			{compile(t, helloSource, peer.Library)}, // the peer is first in the search order
			{compile(t, helloSource, "-Wl,--no-as-needed", theirs)},
			{loader, ours, theirs, ours}, {loader, theirs, ours},
			{late, theirs}, {late, theirs, "fatal"}, {late, theirs, "return"},
		} {
			abis := [2]string{"standard", peer.ABI}
			refusesTwoMPIs(t, abis, command...)
			refusesTwoMPIs(t, abis, append([]string{tool(t, "mpirun"), "--oversubscribe", "-n", "2"}, command...)...)
		}
	})
}

func TestAProcessWithOpenMPIsABIAndMPICHsIsRefused(t *testing.T) {
	t.Parallel()
	loader := compileFor(t, testenv.Peer{}, "testdata/abi/loader.c")
	testenv.EachPeer(t, func(t *testing.T, peer testenv.Peer) {
		other := map[string]string{"openmpi": "mpich", "mpich": "openmpi"}[peer.ABI]
		module := compileFor(t, peer, helloSource, peer.Library, "-shared", "-fPIC")
		refusesTwoMPIs(t, [2]string{other, peer.ABI}, tool(t, "mpirun"), "-n", "1", loader, abiLibrary(t, other), module)
	})
}

func TestAProgramThatCallsMPIOnlyThroughAPeersLibraryRuns(t *testing.T) {
	t.Parallel()
	testenv.EachPeer(t, func(t *testing.T, peer testenv.Peer) {
		module := compileFor(t, peer, helloSource, peer.Library, "-shared", "-fPIC", "-Dmain=greet")
		source := write(t, t.TempDir()+"/outer.c", "int greet(int, char **);\nint main(int argc, char **argv) { return greet(argc, argv); }\n")
		greets(t, compile(t, source, "-fuse-ld=gold", "-Wl,--as-needed", module)) // gold drops Covey's library
	})
}

func TestAPreloadedABIMayReplaceALibraryWithAnotherName(t *testing.T) {
	t.Parallel()
	testenv.EachPeer(t, func(t *testing.T, peer testenv.Peer) {
		renamed := write(t, t.TempDir()+"/librenamed.so", strings.NewReplacer("libmpi.so.40\x00", "libipm.so.40\x00",
			"libmpich.so.12\x00", "libhcipm.so.12\x00").Replace(string(read(t, peer.Library))))
		greets(t, "--abi", peer.ABI, compileFor(t, testenv.Peer{}, "testdata/abi/loader.c"), renamed,
			compileFor(t, peer, helloSource, "-shared", "-fPIC"))
	})
}

func TestAProfilerIsNoSecondMPI(t *testing.T) {
	t.Parallel()
	profiler := filepath.Join(t.TempDir(), "libmpiP.so")
	compile(t, "testdata/abi/profiler.c", "-shared", "-fPIC", "-o", profiler)
	out := testenv.Run(t, tool(t, "mpirun"), "-n", "1", "-x", "LD_PRELOAD="+profiler, compile(t, helloSource))
	if !strings.HasPrefix(out, "profiled\n1 ranks on Covey") {
		t.Error(out)
	}
}
