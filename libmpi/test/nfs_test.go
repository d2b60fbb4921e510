package test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/test/testenv"
	"github.com/covey-mpi/covey/internal/test/testenv/guest"
)

// TestNFS gives each rank a mount of its own, and so a cache of its own, as if each had a host.
func TestNFS(t *testing.T) {
	testenv.Slow(t, "it boots a guest")
	t.Parallel()
	mpirun, consistency := tool(t, "mpirun"), compile(t, "testdata/nfs/consistency.c")
	g := guest.BootNFS(t)
	job := func(name string, args ...string) {
		t.Run(name, func(t *testing.T) {
			out, status := g.Run(t, append([]string{mpirun, "--oversubscribe", "--mca", "btl", "self,sm", "-n", "3"}, args...)...)
			if status != 0 || out != "" {
				t.Errorf("the status is %d, after:\n%s", status, out)
			}
		})
	}
	// Version 3 goes first, since version 4 must wait for the end of the server's grace period.
	job("Version3WithoutLocks", consistency, "/srv/nfs3")
	job("Version4", consistency, "/srv/nfs4")
	job("LateErrors", compile(t, "testdata/nfs/late_errors.c"))
	// These keep their file beside the path that they are started by.
	for _, source := range []string{"testdata/file_access.c", "testdata/file_errors.c"} {
		name := strings.TrimSuffix(filepath.Base(source), ".c")
		job(name, "bash", "-c", `exec -a /srv/nfs4/$OMPI_COMM_WORLD_RANK/$0 "$1"`, name, compile(t, source))
	}
}
