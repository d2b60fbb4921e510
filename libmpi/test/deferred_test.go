package test

import (
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/test/testenv"
)

func TestDeferredCollectivesHideNoFailure(t *testing.T) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), "deferred")
	testenv.Run(t, "go", "build", "-o", program, "./testdata/deadlock/deferred")
	for _, c := range []struct {
		call, leaving, detector string
		status                  int
		want                    string
	}{
		{"free", "error", "abort", 1, "failed: no input"},
		{"free", "panic", "off", 2, "panicked: no input"},
		{"fence", "error", "abort", 1, "failed: no input"},
		{"fence", "panic", "abort", 2, "panicked: no input"},
		{"free", "nil", "abort", 35, "rank 1: mpi.Window.Free at"},
		{"fatal", "nil", "abort", 35, "rank 1: mpi.Comm.Barrier at"},
	} {
		t.Run(c.call+"-"+c.leaving, func(t *testing.T) {
			if c.call == "fence" && c.leaving == "error" && runtime.GOARCH != "amd64" {
				t.Skip("only frame pointers show that such a call is deferred")
			}
			t.Parallel()
			out := failing(t, c.status, "-n", "3", "--mca", "mpi_deadlock", c.detector, program, c.call, c.leaving)
			if !strings.Contains(out, c.want) {
				t.Errorf("there is no %q in:\n%s", c.want, out)
			}
		})
	}
}
