package coll

// Review does the timer's work now.
func (r *Runner) Review() { r.review() }

// Watching reports whether the timer is set.
func (r *Runner) Watching() bool { return r.stalls.set }
