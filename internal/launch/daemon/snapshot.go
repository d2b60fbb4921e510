package daemon

import (
	"time"

	"github.com/covey-mpi/covey/internal/tools/deadlock"
)

// replyDelay is how long replies wait for those of ranks that are slow or stopped.
const replyDelay = 100 * time.Millisecond

// snapshot gathers a subtree's replies to the deadlock detector, so that they go up as one message.
type snapshot struct {
	ranks   int // of the subtree
	awaited int // the replies that the latest request to all ranks still lacks
	held    Replies
	timed   bool // a timer will pass them on
}

func (s *snapshot) begin(r deadlock.Request) {
	if r.Rank == deadlock.AllRanks && !r.Interrupt {
		s.awaited = s.ranks
	}
}

func (d *Daemon) addReplies(replies Replies) {
	s := &d.snapshot
	s.held, s.awaited = append(s.held, replies...), max(s.awaited-len(replies), 0)
	if s.awaited == 0 {
		d.sendReplies()
	} else if !s.timed {
		s.timed = true
		d.after(replyDelay, func() {
			s.timed = false
			d.sendReplies()
		})
	}
}

func (d *Daemon) sendReplies() {
	m := Message{From: d.self, To: Head, Body: d.snapshot.held}
	if d.self != 0 {
		m.To = d.parentOf(d.self)
	}
	if d.snapshot.held != nil {
		d.snapshot.held = nil
		d.up(m)
	}
}
