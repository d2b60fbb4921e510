package daemon

// A fence ends once some host waits in it, and every other either waits too or has only ranks that have
// finalized or exited. Each daemon combines its own host with its children and reports to its parent, so
// a fence takes one message each way on each link. The root ends it.
//
// A rank may resume after it has finalized, so a report can be outdated while it travels. A release
// therefore names the report that it answers, and frees just the hosts that waited then.

type (
	// fenceState is that of a subtree.
	fenceState struct {
		Ready     bool // the fence need not wait for any of its hosts
		Waiting   bool // one of them waits in the fence
		Finalized bool // no fence has to wait for any of them
	}
	fenceReport struct {
		State    fenceState
		Round    int
		Number   int // counts the sender's reports
		Releases int // how many the sender had got
	}
	release struct{ Number int }
)

// released returns the state of a subtree after a release, until it reports another.
func (s fenceState) released() fenceState {
	return fenceState{Ready: s.Finalized, Finalized: s.Finalized}
}

// fence is a daemon's part in the job's fences.
type fence struct {
	round, releases    int
	arrived, finalized bool // for this host
	reported           fenceReport
	offered            map[int]waiters // by the Number of each report that a release may yet answer
}

// waiters is who waited when a report was made: this host or not, and children with their reports' numbers.
type waiters struct {
	self     bool
	children map[*child]int
}

// arrive says that all ranks of this host are at a fence.
func (d *Daemon) arrive(round int) {
	if round == d.fence.round {
		d.fence.arrived = true
		d.updateFence()
	}
}

// setFinalized says whether all ranks of this host have finalized or exited.
func (d *Daemon) setFinalized(round int, all bool) {
	if round == d.fence.round {
		d.fence.finalized = all
		d.updateFence()
	}
}

// beginFences starts those of a new round.
func (d *Daemon) beginFences(round int) {
	f := &d.fence
	f.round, f.offered, f.arrived, f.finalized = round, nil, false, d.job == nil || d.job.running == 0
	d.gets.cache = nil
	d.updateFence()
}

func (d *Daemon) stateOf(c *child) fenceState {
	switch r := c.fence; {
	case c.lost:
		return fenceState{Ready: true, Finalized: true}
	case r.Round != d.fence.round && !c.ended:
		return fenceState{}
	case r.Round != d.fence.round || r.Releases != c.releases:
		return r.State.released()
	default:
		return r.State
	}
}

// updateFence reports the state of the subtree, if that has changed in a way that matters.
func (d *Daemon) updateFence() {
	f := &d.fence
	now := fenceState{f.arrived || f.finalized, f.arrived, f.finalized}
	for _, c := range d.children {
		if !now.Ready { // then it is not Finalized either
			break
		}
		theirs := d.stateOf(c)
		now = fenceState{theirs.Ready, now.Waiting || theirs.Waiting, now.Finalized && theirs.Finalized}
	}
	now.Waiting = now.Waiting && now.Ready
	if now == f.reported.State && f.round == f.reported.Round {
		return
	}
	f.reported = fenceReport{now, f.round, f.reported.Number + 1, f.releases}
	if now.Waiting {
		w := waiters{f.arrived, map[*child]int{}}
		for _, c := range d.children {
			if d.stateOf(c).Waiting {
				w.children[c] = c.fence.Number
			}
		}
		if f.offered == nil {
			f.offered = map[int]waiters{}
		}
		f.offered[f.reported.Number] = w
	}
	if d.self != 0 {
		d.up(Message{From: d.self, To: d.parentOf(d.self), Body: f.reported})
	} else if now.Waiting {
		d.Post(Message{Body: release{f.reported.Number}}) // behind any Stop that mpirun has sent
	}
}

func (d *Daemon) release(r release) {
	f := &d.fence
	w, current := f.offered[r.Number]
	if !current { // the root has answered an earlier report, or a new round has begun
		return
	}
	f.releases++
	f.offered, f.reported.State, d.gets.cache = nil, f.reported.State.released(), nil
	for c, number := range w.children {
		c.releases++
		c.send(Message{From: d.self, To: c.host, Body: release{number}})
	}
	if w.self {
		f.arrived = false
		d.job.released <- struct{}{}
	}
	d.updateFence()
}
