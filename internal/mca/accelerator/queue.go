package accelerator

import (
	"slices"

	"github.com/covey-mpi/covey/internal/base/progress"
)

// Completion hears the end of a copy.
type Completion interface {
	// Copied is called once, from a poll or from Drain. It may submit more, and c is its to free.
	Copied(c *Copy, err error)
}

// Queue watches a rank's copies. The engine polls it only while some are in flight. Its caller
// holds the engine's lock.
type Queue struct {
	Engine *progress.Engine

	flights []flight
	blocked []lane // those in which this poll has met an incomplete copy
	source  progress.Token
}

type flight struct {
	*Copy
	done Completion
}

// Submit tells done when what has been added to c is complete.
func (q *Queue) Submit(c *Copy, done Completion) {
	c.seal()
	q.flights = append(q.flights, flight{c, done})
	if !q.source.Held() {
		q.source = q.Engine.Enable(q)
	}
}

// Poll reports the copies that are complete, those of each device and direction in order.
func (q *Queue) Poll() (worked bool) {
	q.blocked = q.blocked[:0]
	for i := 0; i < len(q.flights); {
		switch f := q.flights[i]; {
		case slices.Contains(q.blocked, f.lane):
			i++
		case f.complete(false):
			q.land(i)
			worked = true
		default:
			q.blocked = append(q.blocked, f.lane)
		}
	}
	return worked
}

func (q *Queue) land(i int) {
	f := q.flights[i]
	if q.flights = slices.Delete(q.flights, i, i+1); len(q.flights) == 0 {
		q.source.Release()
	}
	f.done.Copied(f.Copy, f.err)
}

// Arm keeps the engine awake: a copy is brief, and its end wakes nobody.
func (q *Queue) Arm() bool { return false }

// Disarm does nothing.
func (q *Queue) Disarm() {}

// Drain waits for every copy.
func (q *Queue) Drain() {
	for len(q.flights) > 0 {
		q.flights[0].complete(true)
		q.land(0)
	}
}
