package coll

import "iter"

// A schedule that has steps for each peer, or for each segment, would take time and memory in
// proportion to those. So it keeps the function that adds the steps of one turn, and an invocation
// calls that as it comes to each turn.

type loop struct {
	turns int
	body  func(turn int)
}

// A short loop is unrolled, so that its schedule can scale and run directly. Data that is cut is too
// long for either.
const (
	maxUnrolled    = 64
	maxUnrolledCut = 4
)

// Repeat adds the steps that body adds for each turn from 0. It may call body much later, and once in
// each run of the schedule. So body must keep nothing from turn to turn, and neither allocate, set
// aside scratch space nor include a stage.
func (p *Schedule) Repeat(turns int, body func(turn int)) {
	top := p.top
	if top.expanding || turns <= maxUnrolledCut || turns <= maxUnrolled && !top.cuts {
		for turn := range turns {
			body(turn)
		}
		return
	}
	p.Exact()
	top.Steps = append(top.Steps, Step{Action: RepeatStep, Peer: len(top.loops)})
	top.loops = append(top.loops, loop{turns, body})
}

// Turns returns the number of turns of a RepeatStep.
func (p *Schedule) Turns(repeat *Step) int { return p.loops[repeat.Peer].turns }

// Turn returns the steps of one turn of a RepeatStep, in the memory of spare.
func (p *Schedule) Turn(repeat *Step, turn int, spare []Step) []Step {
	all := p.Steps
	p.Steps, p.expanding = spare[:0], true
	p.loops[repeat.Peer].body(turn)
	spare = p.Steps
	p.Steps, p.expanding = all, false
	return spare
}

// Unrolled yields every step that a run of p takes.
func (p *Schedule) Unrolled() iter.Seq[Step] {
	return func(yield func(Step) bool) {
		var at position
		for steps := p.Steps; len(steps) > 0 || at.next(p, &steps); {
			s := &steps[0]
			steps = steps[1:]
			if s.Action == RepeatStep {
				at.enter(s, &steps)
			} else if !yield(*s) {
				return
			}
		}
	}
}

// position is where a run is in a loop.
type position struct {
	repeat *Step  // nil outside a loop
	turn   int    // the next
	after  []Step // those that follow the loop
	steps  []Step // those of the present turn
}

// enter starts a loop, and takes the steps that remain to keep them for its end.
func (at *position) enter(repeat *Step, remaining *[]Step) {
	at.repeat, at.turn, at.after = repeat, 0, *remaining
	*remaining = nil
}

// next sets steps to those of the next turn that has any, or to those after the loop. It reports whether there are any.
func (at *position) next(p *Schedule, steps *[]Step) bool {
	if at.repeat == nil {
		return false
	}
	for at.turn < p.Turns(at.repeat) {
		at.steps = p.Turn(at.repeat, at.turn, at.steps)
		at.turn++
		if len(at.steps) > 0 {
			*steps = at.steps
			return true
		}
	}
	*steps = at.after
	at.repeat, at.after = nil, nil
	return len(*steps) > 0
}
