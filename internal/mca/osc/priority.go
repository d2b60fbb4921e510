package osc

import "time"

// firstPeriod is how long a request for an exclusive lock first holds back those for a shared one.
const firstPeriod = 2 * time.Millisecond

// HoldsBack reports whether a request for an exclusive lock, which has been next in line for some
// time, makes later requests for a shared lock wait, and for how much longer that answer stands.
//
// If it never did, shared locks that always overlap would starve it. If it always did, a program
// would deadlock in which a holder waits for a message from a rank that needs a shared lock first.
// So it does and does not by turns, in periods that double: one is soon long enough for every
// holder to leave, and nobody is held back for longer than the request has already waited.
func HoldsBack(waited time.Duration) (holds bool, left time.Duration) {
	holds, end := true, firstPeriod
	for end <= waited {
		holds, end = !holds, 2*end
	}
	return holds, end - waited
}
