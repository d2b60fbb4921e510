package test

import (
	"fmt"
	"testing"

	"github.com/covey-mpi/covey/internal/test/testenv"
)

// footprint returns the greatest resident size of a rank, and the memory of all, in bytes.
func footprint(t *testing.T, ranks string) (resident, total int64) {
	out := testenv.Run(t, tool(t, "mpirun"), "-n", ranks, compile(t, "testdata/idle/idle.c"))
	if _, err := fmt.Sscan(out, &resident, &total); err != nil {
		t.Fatalf("it printed %q", out)
	}
	return resident << 10, total << 10
}

func TestIdleRankIsResidentInUnder15MB(t *testing.T) {
	t.Parallel()
	if resident, _ := footprint(t, "2"); resident >= 15e6 {
		t.Errorf("a C rank takes %d bytes", resident)
	}
	var resident int64
	out := testenv.Run(t, tool(t, "mpirun"), "-n", "2", "./testdata/idle/go")
	if _, err := fmt.Sscanf(out, "VmRSS: %d", &resident); err != nil || resident<<10 >= 15e6 {
		t.Errorf("a Go rank printed %q", out)
	}
}

func Test256RanksFitIn2GB(t *testing.T) {
	testenv.Slow(t, "it starts many processes")
	if _, total := footprint(t, "256"); total >= 2e9 {
		t.Errorf("they take %d bytes", total)
	}
}
