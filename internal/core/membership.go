package core

import (
	"slices"

	"github.com/covey-mpi/covey/internal/data/group"
	"github.com/covey-mpi/covey/internal/mca/bml"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// membership says that the rank is connected, in MPI's terms, to the processes of a communicator that spans jobs.
// It outlasts a communicator that is only freed: until the other jobs have ended, or the rank has
// disconnected a communicator with all those processes.
type membership struct {
	group     *group.Group
	tables    []*contactTable // they have every member that is an external peer
	finalized []uint32        // the jobs of which all ranks are known to have finalized

	freed        bool // its communicator has gone
	disconnected bool // the ranks of its communicator have passed Disconnect
	left         bool // the rank has finalized, and its members know
	// partial says that its members have begun to disconnect this communicator or a wider one, so some may have
	// dropped their memberships.
	partial bool
}

func (m *membership) contact(proc pmi.Proc) bml.Contact {
	for _, table := range m.tables {
		if contact := table.find(proc); contact != nil {
			return contact
		}
	}
	return nil
}

func (m *membership) hasJob(job uint32) bool {
	return slices.ContainsFunc(m.group.Runs(), func(r group.Run) bool { return r.First.Job == job })
}

// memberships is all those of a rank, and its bml.Directory. The methods need the rank's lock.
type memberships struct {
	instance *Instance
	list     []*membership // oldest first
}

func (ms *memberships) Contact(proc pmi.Proc) bml.Contact {
	for _, m := range slices.Backward(ms.list) {
		if contact := m.contact(proc); contact != nil {
			return contact
		}
	}
	return nil
}

func (ms *memberships) Finalized(job uint32) bool {
	return slices.ContainsFunc(ms.list, func(m *membership) bool { return slices.Contains(m.finalized, job) })
}

func (ms *memberships) noteFinalized(job uint32) {
	for _, m := range ms.list {
		if m.hasJob(job) && !slices.Contains(m.finalized, job) {
			m.finalized = append(m.finalized, job)
		}
	}
	ms.instance.peers.EndJob(job)
}

// connected reports whether a process is in any membership.
func (ms *memberships) connected(proc pmi.Proc) bool {
	return slices.ContainsFunc(ms.list, func(m *membership) bool { return m.group.Rank(proc) >= 0 })
}

// otherRuns returns the members of m in other jobs, but for the jobs that have finalized.
func (ms *memberships) otherRuns(m *membership) []group.Run {
	return slices.DeleteFunc(m.group.Runs(), func(r group.Run) bool { return !ms.awaits(m, r.First.Job) })
}

func (ms *memberships) awaits(m *membership, job uint32) bool {
	return job != ms.instance.Proc().Job && !slices.Contains(m.finalized, job)
}

// alive reports whether m has a process of another job that is not known to have ended.
func (ms *memberships) alive(m *membership) bool {
	left := 0
	for _, run := range ms.otherRuns(m) {
		left += int(run.Size)
	}
	for _, p := range ms.instance.peers.Ended(m.group) {
		if ms.awaits(m, p.Proc.Job) {
			left--
		}
	}
	return left > 0
}

func (ms *memberships) anyAlive() bool { return slices.ContainsFunc(ms.list, ms.alive) }

func (ms *memberships) add(m *membership) *membership {
	ms.prune()
	ms.list = append(ms.list, m)
	return m
}

// derive adds the membership of a new communicator. It shares the tables of the newest one that has all
// its processes. If none has, as for a union of groups, it shares those of all that have any of its other jobs.
func (ms *memberships) derive(g *group.Group) *membership {
	fresh := &membership{group: g}
	for _, m := range slices.Backward(ms.list) {
		if m.group.Contains(g) {
			fresh.tables, fresh.finalized = m.tables, slices.Clone(m.finalized)
			break
		}
		if slices.ContainsFunc(ms.otherRuns(m), func(r group.Run) bool { return fresh.hasJob(r.First.Job) }) {
			fresh.tables = append(fresh.tables, m.tables...)
		}
	}
	ms.list = append(ms.list, fresh)
	return fresh
}

// release follows the end of the communicator of m, which stays unless another has all its processes.
func (ms *memberships) release(m *membership) {
	m.freed = true
	if m.disconnected || slices.ContainsFunc(ms.list, func(other *membership) bool { return other != m && other.group.Contains(m.group) }) {
		ms.remove(m)
	} else {
		ms.prune()
	}
}

// disconnecting precedes the barriers of a Disconnect, and disconnect follows them.
func (ms *memberships) disconnecting(m *membership) {
	for _, other := range ms.list {
		other.partial = other.partial || m.group.Contains(other.group)
	}
}

func (ms *memberships) disconnect(m *membership) {
	m.disconnected = true
	ms.list = slices.DeleteFunc(ms.list, func(other *membership) bool { return other.freed && m.group.Contains(other.group) })
}

func (ms *memberships) remove(m *membership) {
	ms.list = slices.DeleteFunc(ms.list, func(other *membership) bool { return other == m })
	ms.prune()
}

// prune drops whatever is no longer needed, since a server may meet any number of clients.
func (ms *memberships) prune() {
	ms.list = slices.DeleteFunc(ms.list, func(m *membership) bool { return m.freed && !ms.alive(m) })
	ms.instance.peers.Prune(ms.connected)
}
