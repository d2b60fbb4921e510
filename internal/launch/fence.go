package launch

// fence is the job's side of a pmi fence. Each daemon gathers its own ranks, so this counts hosts.
type fence struct {
	hosts     int          // those that have ranks
	finalized map[int]bool // those whose ranks have all finalized or exited, which no fence waits for
	arrived   []int        // those at the current fence
}

func (f *fence) arrive(host int) { f.arrived = append(f.arrived, host) }

// setFinalized records a host's state. A rank that resumes makes its host count again.
func (f *fence) setFinalized(host int, finalized bool) {
	if !finalized {
		delete(f.finalized, host)
		return
	}
	if f.finalized == nil {
		f.finalized = map[int]bool{}
	}
	f.finalized[host] = true
}

// release ends the current fence if it is complete, and returns the hosts that wait at it.
func (f *fence) release() (hosts []int) {
	missing := f.hosts - len(f.finalized)
	if len(f.arrived) < missing {
		return nil
	}
	for _, host := range f.arrived {
		if !f.finalized[host] { // a host's ranks may have exited since it arrived
			missing--
		}
	}
	if missing == 0 {
		hosts, f.arrived = f.arrived, nil
	}
	return hosts
}
