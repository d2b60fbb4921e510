package trace

import (
	"math/rand/v2"
	"testing"
)

// The model marks each nanosecond that is outside MPI.
func TestTimeOutsideMPIFollowsTheModel(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		var b busy
		outside, inside, left := map[int64]bool{}, map[int]bool{}, map[int]int64{}
		var lastLeft int64
		for now := int64(1); now < 200; now += 1 + random.Int64N(5) {
			thread := random.IntN(1 + int(seed%4))
			if inside[thread] {
				b.leave(thread, now)
				delete(inside, thread)
				left[thread], lastLeft = now, now
				continue
			}
			since := left[thread]
			if len(inside) == 0 {
				since = lastLeft
			}
			for ; since > 0 && since < now; since++ {
				outside[since] = true
			}
			b.enter(thread, now)
			inside[thread] = true
			if b.outside != int64(len(outside)) {
				t.Fatalf("seed %d, at %d: %d ns are outside, not %d", seed, now, b.outside, len(outside))
			}
		}
	}
}

func TestAThreadThatOnlyListensLeavesItsRankOutsideMPI(t *testing.T) {
	var b busy
	b.enter(0, 1)
	b.leave(0, 2)
	b.enter(1, 3)
	b.enter(0, 102)
	if b.outside != 100 {
		t.Errorf("%d ns are outside", b.outside)
	}
}
