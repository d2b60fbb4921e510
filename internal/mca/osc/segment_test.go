package osc_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/covey-mpi/covey/internal/mca/osc"
)

// Rank 2 is told a process id that is not rank 0's in one case, as it would be in another PID namespace.
func TestRanksShareASegmentWhetherOrNotTheyCanOpenItsDescriptor(t *testing.T) {
	const ranks = 3
	for _, shift := range []int32{0, 1 << 24} {
		layout := osc.Layout{Name: fmt.Sprintf("window-%x", rand.Uint64()), Members: slices.Repeat([]osc.Member{{Part: osc.Part{Size: 1}}}, ranks)}
		var rounds [4]struct {
			all    sync.WaitGroup
			offers [ranks]osc.Offer
		}
		for i := range rounds {
			rounds[i].all.Add(ranks)
		}
		var segments [ranks]*osc.Segment
		var running sync.WaitGroup
		for rank := range ranks {
			running.Go(func() {
				made := 0
				var err error
				segments[rank], err = layout.Map(rank, func(mine osc.Offer, own error) ([]osc.Offer, error) {
					round := &rounds[made]
					made++
					round.offers[rank] = mine
					round.all.Done()
					round.all.Wait()
					offers := slices.Clone(round.offers[:])
					offers[0].PID += shift * int32(rank/2)
					return offers, own
				})
				if want := 2 + 2*int(min(shift, 1)); err != nil || made != want {
					t.Errorf("rank %d made %d agreements, not %d: %v", rank, made, want, err)
				}
			})
		}
		running.Wait()
		if t.Failed() {
			return
		}
		for rank, s := range segments {
			s.Parts[rank][0] = byte(rank + 1)
		}
		for rank, s := range segments {
			if got := slices.Concat(s.Parts...); !slices.Equal(got, []byte{1, 2, 3}) {
				t.Errorf("rank %d sees %v", rank, got)
			}
			s.Close()
		}
	}
}
