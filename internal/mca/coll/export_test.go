package coll

import "slices"

// Review does the timer's work now.
func (r *Runner) Review() { r.review() }

// Watching reports whether the timer is set.
func (r *Runner) Watching() bool { return r.stalls.set }

// Cached returns the steps, in bytes, that a communicator's cache gives a call, and whether they serve other sizes.
func (r *Runner) Cached(ranks Participants, rank int, call *Call) (steps []Step, scales bool) {
	var c cache
	p := c.add(r.modules, ranks, rank, call)
	if c.find(call) != p {
		return nil, false
	}
	for step := range p.Unrolled() {
		for _, s := range []*Span{&step.Dst, &step.A, &step.B} {
			s.Offset, s.Size = s.Offset*p.scale(call.Bytes), s.Size*p.scale(call.Bytes)
		}
		steps = append(steps, step)
	}
	return steps, p.scales
}

// Built returns the steps of a schedule that is built for just this shape.
func (r *Runner) Built(ranks Participants, rank int, shape Shape) []Step {
	p, _ := r.modules.Schedule(ranks, rank, shape, nil)
	return slices.Collect(p.Unrolled())
}

// Modules returns the open modules.
func (r *Runner) Modules() Modules { return r.modules }

// Planner returns a function that gets schedules as the calls of one communicator do.
func (r *Runner) Planner() func(ranks Participants, rank int, call *Call) {
	var c cache
	return func(ranks Participants, rank int, call *Call) {
		if c.find(call) == nil {
			c.add(r.modules, ranks, rank, call)
		}
	}
}
