package ob1

import (
	"testing"

	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

func TestWildcardSlowsOnlyItsOwnContextWhileItIsPosted(t *testing.T) {
	m := &module{matcher: newMatcher(new(pml.Contexts))}
	var wild, other pml.Comm
	m.Attach(&wild)
	m.Attach(&other)
	want := func(n int) {
		t.Helper()
		if a, b := m.contexts[wild.Context].wildcards, m.contexts[other.Context].wildcards; a != n || b != 0 {
			t.Fatalf("the contexts count %d and %d wildcards, not %d and 0", a, b, n)
		}
	}
	first := m.Irecv(&wild, datatype.Buffer{}, request.AnySource, 1)
	m.Irecv(&wild, datatype.Buffer{}, 0, request.AnyTag)
	m.Irecv(&other, datatype.Buffer{}, 0, 1)
	want(2)
	_ = first.Cancel()
	want(1)
	m.takePosted(envelopeOf(wild.Context, 0, 1))
	want(0)
}
