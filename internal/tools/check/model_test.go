package check

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
)

func TestIntervalsFindOverlapsAsAListDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var set intervals
	var list []*interval
	for range 20000 {
		low := uintptr(random.IntN(2000))
		s := &interval{low: low, high: low + 1 + uintptr(random.IntN(1<<random.IntN(7)))}
		overlaps := func(other *interval) bool { return other.low < s.high && s.low < other.high }
		found := set.overlapping(s)
		if slices.ContainsFunc(list, overlaps) != (found != nil) || found != nil && (!overlaps(found) || !slices.Contains(list, found)) {
			t.Fatalf("for %d to %d it finds %+v", s.low, s.high, found)
		}
		if i := random.IntN(200); i < len(list) {
			set.remove(list[i])
			list = slices.Delete(list, i, i+1)
		} else {
			set.add(s)
			list = append(list, s)
		}
	}
}

var basics = []*datatype.Type{datatype.Basic(datatype.Signed, 4, 4), datatype.Basic(datatype.Float, 4, 4), datatype.Basic(datatype.Signed, 8, 8)}

// randomType returns a type and its signature.
func randomType(t *testing.T, random *rand.Rand, depth int) (*datatype.Type, []*datatype.Type) {
	if depth == 0 {
		basic := basics[max(random.IntN(8)-5, 0)]
		return basic, []*datatype.Type{basic}
	}
	var blocks []datatype.Block
	var signature []*datatype.Type
	for range 1 + random.IntN(2) {
		part, elements := randomType(t, random, random.IntN(depth))
		length := 1 + random.IntN(3)
		blocks, signature = append(blocks, datatype.Block{Length: int64(length), Type: part}), append(signature, slices.Repeat(elements, length)...)
	}
	layout, err := datatype.Struct(blocks)
	if err != nil {
		t.Fatal(err)
	}
	return layout, signature
}

func TestTypesClashUnlessTheSentOnesStartTheReceivedOnes(t *testing.T) {
	random, outcomes := rand.New(rand.NewPCG(3, 4)), map[bool]int{}
	for range 5000 {
		out, sent := randomType(t, random, random.IntN(4))
		in, received := randomType(t, random, random.IntN(4))
		count := 1 + random.IntN(4)
		sent, bytes := slices.Repeat(sent, count), int64(count)*out.Size()
		want := !slices.Equal(sent, slices.Repeat(received, len(sent))[:len(sent)])
		a, b := signatureOf(core.Type{Layout: out}, bytes), signatureOf(core.Type{Layout: in}, bytes)
		outcomes[want]++
		if a.clashes(b) != want {
			t.Fatalf("%d of %s and %s clash: want %t", count, a.Type, b.Type, want)
		}
	}
	if min(outcomes[true], outcomes[false]) < 500 {
		t.Errorf("the outcomes are one-sided: %v", outcomes)
	}
}
