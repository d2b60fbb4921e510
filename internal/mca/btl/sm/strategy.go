package sm

import (
	"github.com/covey-mpi/covey/internal/base/simd"
)

// strategy is how payloads are copied into a queue and out of it. Which is faster depends on the processor,
// on how far apart the two cores are and on the payloads, and the wrong one can take four times as long.
// So a queue's reader times both now and then, and tells its writers.
type strategy uint32

const (
	// byString uses the processor's string instruction, which can overwrite a line without fetching it.
	byString strategy = iota
	// byClaim uses vector instructions. The reader also writes to each line that it has read, which leaves
	// that in its core alone. The writer's next lap then moves the line instead of invalidating a shared copy.
	byClaim
)

// announce tells the receiver how to copy the next payload.
func (m *module) announce(s strategy) {
	if on := s == byString; on != m.announcedString {
		m.announcedString = on
		m.receiver.CopyByStringDirect(on)
	}
}

// claim touches no other packet, since pool space is whole lines.
func claim(payload []byte) {
	for i := 0; i < len(payload); i += lineSize {
		payload[i] = 0
	}
}

// tuner chooses the strategy of a queue. After a pause, it times the one in use, changes to the other,
// lets the pool fill with lines that were moved in that way, and times again.
type tuner struct {
	strategy strategy
	skip     int // bytes to pass before the next timing
	pause    int // the same between two trials; it grows while they change nothing
	trying   bool
	best     uint32 // the cost of the strategy that was in use before the trial

	last  int64 // when the previous packet of this timing was delivered, or 0
	timed int
	costs [15]uint32 // so far, in ascending order
}

const (
	firstPause   = 256 << 10
	longestPause = 256 << 20
	packetCost   = 1 << 10 // about how many bytes take as long as a packet itself
)

// costOf is the time for a kilobyte.
func costOf(ticks int64, bytes int) uint32 {
	return uint32(min(uint64(ticks), 1<<40) << 10 / uint64(bytes+packetCost) & (1<<31 - 1))
}

// record notes a packet that was delivered once skip had run out. The time since the one before is that of
// the slower side. The median leaves out the gaps between messages.
func (t *tuner) record(now int64, bytes, poolSize int) {
	last := t.last
	t.last, t.skip = now, 0
	if last == 0 {
		return
	}
	cost, i := costOf(now-last, bytes), t.timed
	for ; i > 0 && t.costs[i-1] > cost; i-- {
		t.costs[i] = t.costs[i-1]
	}
	t.costs[i] = cost
	t.timed++
	if t.timed < len(t.costs) {
		return
	}
	median := t.costs[len(t.costs)/2]
	t.last, t.timed, t.trying = 0, 0, !t.trying
	switch {
	case t.trying:
		t.best, t.strategy, t.skip = median, t.strategy^1, 2*poolSize
	case median < t.best-t.best/8:
		t.best, t.pause = median, max(t.pause/4, 4*poolSize)
		t.skip = t.pause
	default:
		t.strategy, t.pause = t.strategy^1, min(max(4*t.pause, 4*poolSize), longestPause)
		t.skip = t.pause
	}
}

// tune follows the delivery of a payload that was too long for its cell.
func (m *module) tune(r *reader, bytes int) {
	r.skip -= bytes + packetCost
	if r.skip < 0 && m.tuning == tuneByTiming {
		m.time(r, bytes)
	}
}

func (m *module) time(r *reader, bytes int) {
	before := r.strategy
	r.record(simd.Ticks(), bytes, len(r.pool))
	m.fragmentCost = r.best
	if r.strategy != before {
		r.chosen.Store(uint32(r.strategy))
	}
}

// The values of btl_sm_tune_for.
const (
	tuneByTiming = iota
	tuneForAMD
	tuneForIntel
)
