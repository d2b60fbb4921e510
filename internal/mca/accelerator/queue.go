package accelerator

import (
	"slices"

	"github.com/covey-mpi/covey/internal/base/progress"
)

// Completion is told when a copy ends.
type Completion interface {
	// Copied is called once, from a poll or from Drain. It must free c, and may submit more copies.
	Copied(c *Copy, err error)
}

// Queue watches a rank's copies. The engine polls it only while some are in flight. All its methods
// need the engine's lock.
type Queue struct {
	Engine *progress.Engine

	pending []submission
	blocked []stream // the streams in which this poll has met an incomplete copy
	source  progress.Token
}

type submission struct {
	*Copy
	done Completion
}

// Submit tells done when what has been added to c is complete.
func (q *Queue) Submit(c *Copy, done Completion) {
	c.record()
	q.pending = append(q.pending, submission{c, done})
	if !q.source.Held() {
		q.source = q.Engine.Enable(q)
	}
}

// Poll reports the copies that are complete, those of each device and direction in order.
func (q *Queue) Poll() (worked bool) {
	q.blocked = q.blocked[:0]
	for i := 0; i < len(q.pending); {
		switch f := q.pending[i]; {
		case slices.Contains(q.blocked, f.stream):
			i++
		case f.complete(false):
			q.finish(i)
			worked = true
		default:
			q.blocked = append(q.blocked, f.stream)
		}
	}
	return worked
}

func (q *Queue) finish(i int) {
	f := q.pending[i]
	q.pending = slices.Delete(q.pending, i, i+1)
	if len(q.pending) == 0 {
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
	for len(q.pending) > 0 {
		q.pending[0].complete(true)
		q.finish(0)
	}
}
