package cm

import (
	"testing"

	"github.com/covey-mpi/covey/internal/mca/mtl"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// UCX searches a list for any receive that ignores a bit.
func TestReceiveIgnoresNoBitIfTheLibraryHasSynchronousSends(t *testing.T) {
	l, err := newLayout(mtl.Properties{TagBits: 64, SendSynchronous: func(int, uint64, []byte, mtl.ID) error { return nil }}, 4)
	if p := l.pattern(&pml.Comm{Context: 1}, 2, 3); err != nil || p.Ignore != 0 {
		t.Errorf("the pattern is %#x, with error %v", p, err)
	}
}

func TestSlingshotsTagsServeAMillionRanks(t *testing.T) {
	const ranks = 1_000_000
	l, err := newLayout(mtl.Properties{TagBits: 48, Directed: true}, ranks)
	if err != nil || l.maxContext != 1<<14-1 {
		t.Fatalf("the highest context is %d, with error %v", l.maxContext, err)
	}
	if envelope := l.envelope(pml.Context(l.maxContext), ranks-1, -1); envelope != 1<<48-1-l.control {
		t.Errorf("the highest envelope is %#x", envelope)
	}
}

func TestUCXsTagsServeAMillionRanks(t *testing.T) {
	ucx := mtl.Properties{TagBits: 64, SendSynchronous: func(int, uint64, []byte, mtl.ID) error { return nil }}
	for ranks, contexts := range map[int]int{100_000: 16384, 1_000_000: 2048} {
		l, err := newLayout(ucx, ranks)
		if err != nil || l.maxContext != contexts-1 {
			t.Fatalf("with %d ranks the highest context is %d, with error %v", ranks, l.maxContext, err)
		}
		if e := l.envelope(pml.Context(l.maxContext), ranks-1, -1); e&internal != 0 || int(l.sourceIn(e)) != ranks-1 || int(e>>l.contextShift) != l.maxContext {
			t.Errorf("with %d ranks the highest envelope is %#x", ranks, e)
		}
	}
}
