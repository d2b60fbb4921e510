package pt2pt

import (
	"slices"
	"time"

	"github.com/covey-mpi/covey/internal/mca/osc"
)

// windowLock is the lock that a program takes on this rank. Requests are granted in order, so none
// starves, except that shared ones pass an exclusive one when osc.HoldsBack allows.
type windowLock struct {
	holders int // how many share it, or -1
	queue   []lockRequest

	since time.Time   // when the first request began to hold back shared ones, or zero
	timer *time.Timer // runs while it does
	idle  func()      // ends the Occupy that goes with the timer
}

// lockRequest is a request for the lock.
type lockRequest struct {
	rank      int
	exclusive bool
}

func (c lockRequest) shared() bool { return !c.exclusive }

func (s *server) grant() {
	l := &s.lock
	for len(l.queue) > 0 && (l.holders == 0 || l.holders > 0 && l.queue[0].shared()) {
		l.since = time.Time{}
		l.stopTimer()
		s.grantRequest(0)
	}
	if l.holders > 0 && l.timer == nil && slices.ContainsFunc(l.queue, lockRequest.shared) {
		s.passExclusive()
	}
}

func (s *server) grantRequest(i int) {
	l := &s.lock
	c := l.queue[i]
	l.queue = slices.Delete(l.queue, i, i+1)
	l.holders++
	if c.exclusive {
		l.holders = -1
	}
	s.send(nil, c.rank, tagGrant)
}

// passExclusive grants the shared requests behind an exclusive one, now or when it stops holding them back.
func (s *server) passExclusive() {
	l := &s.lock
	if l.since.IsZero() {
		l.since = time.Now()
	}
	holds, left := osc.HoldsBack(time.Since(l.since))
	if !holds {
		s.grantShared()
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(left, func() {
		s.Engine.Lock()
		defer s.Engine.Unlock()
		if l.timer == timer {
			s.grantShared()
			l.stopTimer()
			s.Engine.Nudge() // a grant may have found no room
		}
	})
	l.timer, l.idle = timer, s.Occupy()
}

func (s *server) grantShared() {
	for slices.ContainsFunc(s.lock.queue, lockRequest.shared) {
		s.grantRequest(slices.IndexFunc(s.lock.queue, lockRequest.shared))
	}
}

func (l *windowLock) stopTimer() {
	if l.timer != nil {
		l.timer.Stop()
		l.idle()
		l.timer = nil
	}
}
