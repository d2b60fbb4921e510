package sm

import (
	"math/rand/v2"
	"testing"
)

// The clock is a model's, in which one strategy takes three times as long and one gap in five is the program's.
func TestTheTunerFollowsTheFasterStrategy(t *testing.T) {
	const fragment, pool, packets = 32 << 10, 256 << 10, 100_000
	random := rand.New(rand.NewPCG(1, 1))
	tuner, now := tuner{skip: firstPause}, int64(1)
	for _, faster := range []strategy{byClaim, byString, byClaim} {
		wrong := 0
		for range packets {
			now += 1000 + random.Int64N(100)
			if tuner.strategy != faster {
				now, wrong = now+2000, wrong+1
			}
			if random.IntN(5) == 0 {
				now += 1_000_000
			}
			tuner.skip -= fragment
			if tuner.skip < 0 {
				tuner.record(now, fragment, pool)
			}
		}
		if wrong > longestPause/fragment+packets/100 {
			t.Errorf("%d of %d packets went the slower way, while strategy %d was faster", wrong, packets, faster)
		}
	}
}
