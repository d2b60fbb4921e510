package trace

// busy measures the time that a rank spends outside MPI. That is when none of its threads is in a call. It is
// also when one is between two calls, if another is still in a call as it comes back: the first has had work
// to do, and the other has only listened. A thread that just waits for others to end finds none in a call.
type busy struct {
	outside  int64
	inside   int   // threads
	lastLeft int64 // when the latest call ended, or 0
	absences []absence
}

// absence is a thread's time since its last call. It is zero during a call, and before the first.
type absence struct {
	since         int64
	outsideBefore int64 // the part of busy.outside that lies before since
}

func (b *busy) enter(thread int, now int64) {
	own := *at(&b.absences, thread)
	switch {
	case b.inside == 0 && b.lastLeft != 0:
		b.outside += now - b.lastLeft
	case own.since != 0:
		b.outside = own.outsideBefore + now - own.since
		for i := range b.absences {
			if other := &b.absences[i]; other.since > own.since {
				other.outsideBefore = own.outsideBefore + other.since - own.since
			}
		}
	}
	b.absences[thread] = absence{}
	b.inside++
}

func (b *busy) leave(thread int, now int64) {
	b.absences[thread], b.lastLeft = absence{now, b.outside}, now
	b.inside--
}
