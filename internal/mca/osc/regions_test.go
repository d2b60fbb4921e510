package osc_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/covey-mpi/covey/internal/mca/osc"
)

func TestRegionsAgreeWithAMapOfEachByte(t *testing.T) {
	const size, longest = 10_000, 4
	var regions osc.Regions
	memory, exposed := make([]byte, size+longest), make([]bool, size+longest)
	lengths := map[int64]int64{}
	random := rand.New(rand.NewPCG(1, 1))
	for step := range 300_000 {
		start, length := random.Int64N(size), 1+random.Int64N(longest)
		attaching := step/100_000 != 1 && random.IntN(4) > 0
		if attaching {
			free := !slices.Contains(exposed[start:start+length], true)
			if err := regions.Attach(start, memory[start:start+length], nil); free != (err == nil) {
				t.Fatalf("step %d: attaching gives %v", step, err)
			}
			if free {
				lengths[start] = length
			}
		} else if err := regions.Detach(start); (lengths[start] > 0) != (err == nil) {
			t.Fatalf("step %d: detaching gives %v", step, err)
		}
		for i := range lengths[start] {
			exposed[start+i] = attaching
		}
		if !attaching {
			delete(lengths, start)
		}
		from := random.Int64N(size)
		at := from
		for piece := range regions.Pieces(from, longest) {
			if &piece[0] != &memory[at] {
				t.Fatalf("step %d: offset %d is at the wrong address", step, at)
			}
			at += int64(len(piece))
		}
		if slices.Contains(exposed[from:at], false) || at < from+longest && exposed[at] {
			t.Fatalf("step %d: the pieces from %d end at %d", step, from, at)
		}
	}
}
