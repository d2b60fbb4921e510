package cm

import (
	"testing"

	"github.com/covey-mpi/covey/internal/mca/mtl"
)

// UCX searches a list for any receive that ignores a bit.
func TestReceiveIgnoresNoBitIfTheLibraryHasSynchronousSends(t *testing.T) {
	l, err := newLayout(mtl.Properties{TagBits: 64, SendSynchronous: func(int, uint64, []byte, mtl.ID) error { return nil }}, 4)
	if p := l.pattern(1, 2, 3); err != nil || p.Ignore != 0 {
		t.Errorf("the pattern is %#x, with error %v", p, err)
	}
}
