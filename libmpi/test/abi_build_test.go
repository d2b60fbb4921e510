package test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/test/testenv"
)

func abiCommand(t *testing.T, abi, name string) string {
	return filepath.Join(testenv.Prefix(t), "lib/covey", abi, "bin", name)
}

func TestEachABIsWrappersBuildProgramsThatRunAlone(t *testing.T) {
	t.Parallel()
	for abi := range abiLibraries {
		t.Run(abi, func(t *testing.T) {
			t.Parallel()
			folder := t.TempDir()
			program := folder + "/program"
			testenv.Run(t, abiCommand(t, abi, "mpicc"), "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-o", program, helloSource)
			if out := testenv.Run(t, program); !greeting("1").MatchString(out) {
				t.Errorf("alone it printed %q", out)
			}
			testenv.Run(t, abiCommand(t, abi, "mpicc"), "-w", "-Itestdata", "-o", program, "testdata/p2p_modes.c")
			quiet(t, "--oversubscribe", "-n", "2", program)

			testenv.Program(t, "gfortran", "gfortran")
			fortran := []string{"-w", "-Wl,--fatal-warnings", "-ffree-line-length-none", "-J" + folder, "-o", program}
			for _, kind := range []string{"77", "90", "8"} {
				testenv.Run(t, abiCommand(t, abi, "mpifort"), append(fortran, "-DINTERFACE="+kind, "testdata/abi/interfaces.F90")...)
				greets(t, program)
			}
			for _, name := range []string{"testdata/fortran/profiled", "testdata/fortran/mixed"} {
				testenv.Run(t, abiCommand(t, abi, "mpifort"), append(fortran, name+".f90", name+".c", "testdata/fortran/check.f90")...)
				quiet(t, "-n", "1", program)
			}
		})
	}
}

// A C++ library's symbols have the names of MPI's types in them.
func TestAnABIsHeaderGivesCXXThePeersSymbols(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "g++", "g++")
	source := write(t, t.TempDir()+"/a.cc", "#include <mpi.h>\nvoid f(MPI_Comm, MPI_Datatype, MPI_Errhandler, MPI_File, MPI_Group, "+
		"MPI_Info, MPI_Message, MPI_Op, MPI_Request, MPI_Win, MPI_Status, MPI_Aint, MPI_Offset, MPI_Count) {}\n")
	testenv.EachPeer(t, func(t *testing.T, peer testenv.Peer) {
		symbol := func(compiler string, flags ...string) string {
			_, rest, _ := strings.Cut(testenv.Run(t, compiler, append(flags, "-S", "-o-", source)...), "_Z1f")
			name, _, _ := strings.Cut(rest, "\n")
			return name
		}
		ours, theirs := symbol(abiCommand(t, peer.ABI, "mpicxx")), symbol("g++", append(peer.Flags, "-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX")...)
		if ours != theirs || ours == "" {
			t.Errorf("f takes %q, and with the peer's header %q", ours, theirs)
		}
	})
}

func TestAProgramBuiltAgainstDebiansPnetCDFRuns(t *testing.T) {
	t.Parallel()
	dump, folder := testenv.Program(t, "ncmpidump", "pnetcdf-bin and libpnetcdf-dev"), t.TempDir()
	testenv.Run(t, abiCommand(t, "openmpi", "mpicc"), "-o", folder+"/ranks", "testdata/abi/pnetcdf.c", "-lpnetcdf")
	runPrebuilt(t, "openmpi", folder, "-n", "3", "./ranks")
	if out := runPrebuilt(t, "openmpi", folder, "-n", "1", dump, "ranks.nc"); !strings.Contains(out, "rank = 0, 1, 2 ;") {
		t.Error(out)
	}
}

func TestTheScriptsAndModulesSwitchAShellToCovey(t *testing.T) {
	t.Parallel()
	prefix := relocate(t)
	testenv.Program(t, "zsh", "zsh")
	modules := testenv.Program(t, "/usr/bin/modulecmd", "environment-modules")
	const module = `eval "$(MODULEPATH="$P/share/modulefiles" "$MODULES" bash load `
	testenv.EachPeer(t, func(t *testing.T, peer testenv.Peer) {
		program := compileFor(t, peer, helloSource, peer.Library)
		own := prefix + "/lib/covey/" + peer.ABI
		for _, c := range []struct{ shell, script, prefix string }{
			{"bash", `. "$P/share/covey/env.sh"; . "$P/share/covey/env.sh"`, prefix},
			{"zsh", `cd "$P/share"; . covey/env-` + peer.ABI + ".sh", own},
			{"bash", module + `covey)"`, prefix},
			{"bash", module + "covey/" + peer.ABI + `)"`, own},
		} {
			cmd := testenv.Command(t, c.shell, "-euc", c.script+`; command -v mpicc; echo "$LD_AUDIT"; "$PROGRAM"`)
			cmd.Env = append(cmd.Env, "P="+prefix, "MODULES="+modules, "PROGRAM="+program)
			out := testenv.Output(t, cmd)
			rest, found := strings.CutPrefix(out, c.prefix+"/bin/mpicc\n"+prefix+"/lib/libcovey-redirect.so\n")
			if !found || !greeting("1").MatchString(rest) {
				t.Errorf("after %s:\n%s", c.script, out)
			}
		}
		cmd := testenv.Command(t, "bash", "-ec", `. "$0/share/covey/env.sh"; mpirun -n 1 --abi none ldd "$1"`, prefix, program)
		if out := testenv.Output(t, cmd); strings.Contains(out, prefix) {
			t.Errorf("with --abi none:\n%s", out)
		}
	})
}
