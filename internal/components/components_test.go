package components

import (
	"runtime"
	"testing"

	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// elsewhere is the rest of a simulated job. It counts the addresses that a rank asks for.
type elsewhere struct{ asked int }

func (*elsewhere) Fence()                         {}
func (*elsewhere) SetFinalized(bool)              {}
func (*elsewhere) Command([]byte) ([]byte, error) { return nil, nil }

func (e *elsewhere) Get(pmi.Proc, string) string {
	e.asked++
	return ""
}

// heapOf returns the bytes that the last rank of a job holds after its start, 100 ranks to a host.
func heapOf(t *testing.T, size int) int64 {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before, job, rest := heap(), pmi.NewJob(size, false), &elsewhere{}
	job.Placement = pmi.Placement{{Each: 100, End: size}}
	store := pmi.NewStore(job, nil)
	store.Confine(job.HostOf(size-1), 1, rest)
	client, err := store.Join(size - 1)
	if err != nil {
		t.Fatal(err)
	}
	environ := []string{"OMPI_MCA_mca_base_param_files=none", "OMPI_MCA_btl_tcp_if_include=lo"}
	instance, err := core.Start(core.Config{Components: All(), Environ: environ, PMI: client})
	if err != nil {
		t.Fatal(err)
	}
	defer instance.Close()
	if instance.World().Size() != size || rest.asked != 0 {
		t.Errorf("a world of %d has size %d, and fetched %d addresses", size, instance.World().Size(), rest.asked)
	}
	return heap() - before
}

func TestAnUnusedPeerCostsAtMost16Bytes(t *testing.T) {
	const small, large = 1000, 1_000_000
	each := float64(heapOf(t, large)-heapOf(t, small)) / (large - small)
	if t.Logf("%.2f bytes a peer", each); each > 16 {
		t.Error("that is too much")
	}
}
