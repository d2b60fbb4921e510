package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Peer is an installed implementation of MPI whose ABI Covey offers.
type Peer struct {
	ABI     string   // Covey's name for it
	Include string   // the folder of its mpi.h
	Flags   []string // for a compiler, which then sees what MPI-3 removed too
	Library string   // the path of its C library, as a linker takes it
}

// EachPeer runs a test for Open MPI and for MPICH, side by side.
func EachPeer(t *testing.T, test func(*testing.T, Peer)) {
	for _, p := range []struct{ abi, module, library string }{{"openmpi", "ompi-c", "libmpi.so"}, {"mpich", "mpich", "libmpich.so"}} {
		t.Run(p.abi, func(t *testing.T) {
			t.Parallel()
			ask := func(question string) string {
				out, err := exec.Command("pkg-config", question, p.module).Output()
				if err != nil {
					Missing(t, "pkg-config knows no %s; install pkg-config and lib%s-dev", p.module, p.abi)
				}
				return strings.TrimSpace(string(out))
			}
			flags := append(strings.Fields(ask("--cflags-only-I")), "-DOMPI_OMIT_MPI1_COMPAT_DECLS=0")
			test(t, Peer{p.abi, ask("--variable=includedir"), flags, filepath.Join(ask("--variable=libdir"), p.library)})
		})
	}
}

// Header returns the peer's mpi.h after preprocessing, with the definitions of its macros.
func (p Peer) Header(t testing.TB) string {
	return Run(t, "gcc", append([]string{"-E", "-dD", "-include", "mpi.h", "-x", "c", os.DevNull}, p.Flags...)...)
}
