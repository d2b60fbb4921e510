package core

import (
	"cmp"
	"maps"
	"slices"

	"github.com/covey-mpi/covey/internal/data/group"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// A process that is connected to this rank must not take its exit for a crash, even if the two have never
// exchanged a packet. The plain way is for each rank to tell each such process. If a whole job has connected
// to another, its ranks instead leave together:
//
//  1. Each rank tells the processes that it has used. From then on it also tells any that asks.
//  2. In an allreduce the ranks learn that they have all done so.
//  3. Each process of the other job is told by one rank that the whole job has finalized.
//  4. The job's last fence follows, so no rank exits before all of them know.
//
// A process that has finalized first may miss step 3, and then wait for the answer of any rank. So a rank
// goes on answering in the background until it exits.
//
// That needs every rank to take part in MPI_Finalize. So a job leaves the plain way if it tolerates losses, or
// if a rank uses only sessions. If one keeps a session open, the ranks find that out in step 2.

// leaving says which way a rank's job leaves. No rank has leavingApart if another has leavingTogether.
type leaving uint8

const (
	leavingApart leaving = iota
	// leavingUnsure follows a revocation that has ended an attempt to connect, perhaps on some ranks only. The rank
	// leaves the plain way. It also serves step 2 during the last fence, in case others take that step.
	leavingUnsure
	leavingTogether
)

// Leave runs the finalizers, and then tells other jobs that the rank has finalized. It serves those
// that are connected until they have all that it has sent.
func (in *Instance) Leave() error {
	in.runFinalizers()
	in.engine.Lock()
	defer in.engine.Unlock()
	in.peers.Leaving = true
	if len(in.memberships.list) > 0 && !in.answering.Held() {
		in.answering = in.engine.Need(false)
	}
	farewells := in.memberships.farewells(in.leaving == leavingTogether)
	err := in.sendFarewellsLocked(farewells)
	apart, endErr := in.endWorldLocked(false)
	last := pml.JobFinalized
	if apart {
		last = pml.RankFinalized
		maps.Copy(farewells, in.memberships.farewells(false))
	}
	for proc := range farewells {
		farewells[proc] = last
	}
	for _, m := range in.memberships.list {
		m.left = true
	}
	return cmp.Or(err, endErr, in.sendFarewellsLocked(farewells))
}

// stay is the last fence of the world model, for a rank that still has a session.
func (in *Instance) stay() error {
	in.engine.Lock()
	_, err := in.endWorldLocked(true)
	in.engine.Unlock()
	return cmp.Or(err, in.Fence())
}

// endWorldLocked reports whether the ranks were to leave together, and cannot. It lets go of the lock at times.
func (in *Instance) endWorldLocked(stays bool) (apart bool, err error) {
	way := in.leaving
	in.leaving, in.inWorld = leavingApart, false
	if way == leavingApart {
		return false, nil
	}
	anyApart, call := allreduceCall([]bool{stays || way == leavingUnsure}, func(a, b bool) bool { return a || b })
	r, err := in.bootstrap.comm.startLocked(&call)
	switch {
	case err != nil:
		return true, err
	case way == leavingUnsure:
		r.Detach()
		return false, nil
	}
	in.fence = r // to the program, it is one
	err = finishLocked(r)
	in.fence = nil
	return err != nil || anyApart[0], err
}

// sendFarewellsLocked returns once each process has ended or has had its last farewell, and drops those from
// the map. It lets go of the lock at times.
func (in *Instance) sendFarewellsLocked(farewells pml.Farewells) error {
	in.pml.Leave(farewells)
	var awaited []pmi.Proc
	for proc, farewell := range farewells {
		if farewell != pml.JobFinalizing {
			awaited = append(awaited, proc)
			delete(farewells, proc)
		}
	}
	if len(awaited) == 0 {
		return nil
	}
	slices.SortFunc(awaited, compareProcs)
	left, gone := len(awaited), in.joins.Pending()
	defer in.peers.Subscribe(new(group.Of(awaited)), func(error) {
		left--
		if !gone.Done() && (left == 0 || in.peers.Err() != nil) {
			gone.Complete()
		}
	})()
	return finishLocked(gone)
}

func compareProcs(a, b pmi.Proc) int {
	return cmp.Or(cmp.Compare(a.Job, b.Job), cmp.Compare(a.Rank, b.Rank))
}

// farewells returns whom the rank must tell that it has finalized, and how. Together says that its job may leave so.
func (ms *memberships) farewells(together bool) pml.Farewells {
	in, farewells := ms.instance, pml.Farewells{}
	for _, proc := range in.peers.Used() {
		if ms.connected(proc) {
			farewells[proc] = pml.RankFinalized
		}
	}
	// Every rank of the job is in these, and still has those that are not partial.
	shared := slices.DeleteFunc(slices.Clone(ms.list), func(m *membership) bool { return !together || !m.group.Contains(&in.world.p.Peers) })
	for _, m := range ms.list {
		if !m.left && !slices.ContainsFunc(shared, func(wide *membership) bool { return !wide.partial && wide.group.Contains(m.group) }) {
			addFarewells(farewells, ms.otherRuns(m), 0, 1, pml.RankFinalized)
		}
	}
	for _, m := range shared {
		addFarewells(farewells, ms.otherRuns(m), in.world.Rank(), in.world.Size(), pml.JobFinalizing)
	}
	return farewells
}

// addFarewells gives a farewell to each member of some runs whose rank in its own job is share modulo shares.
func addFarewells(farewells pml.Farewells, runs []group.Run, share, shares int, farewell pml.Farewell) {
	for _, run := range runs {
		low, high := run.Bounds()
		for rank := low + (share+shares-low%shares)%shares; rank <= high; rank += shares {
			if proc := (pmi.Proc{Job: run.First.Job, Rank: uint32(rank)}); run.Index(proc) >= 0 {
				farewells[proc] = farewell
			}
		}
	}
}
