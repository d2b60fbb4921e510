package test

import (
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/test/testenv"
)

func TestTheDeathOfALocksHolderFailsThoseWhoWait(t *testing.T) {
	t.Parallel()
	program := compile(t, "testdata/lost/holder.c")
	for _, component := range []string{"sm", "pt2pt"} {
		// The status is that of the death.
		out, _ := testenv.Command(t, tool(t, "mpirun"), "-n", "2", "--mca", "osc", component, program).CombinedOutput()
		if strings.Count(string(out), " goes on\n") != 2 {
			t.Errorf("under osc %s, the job printed:\n%s", component, out)
		}
	}
}
