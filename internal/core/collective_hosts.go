package core

import (
	"github.com/covey-mpi/covey/internal/data/group"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// participantsIn describes where some ranks of a job are, for the one that has a rank among them.
func participantsIn(job *pmi.Job, peers *group.Group, rank int) coll.Participants {
	ranks := coll.Participants{Size: peers.Size(), Oversubscribed: job.AnyOversubscribed}
	if !job.OneHost() {
		ranks.Hosts = hostsOf(job, peers)
	}
	if job.Domains != nil {
		host := ranks.HostOf(rank)
		ranks.Domains = coll.PartitionBy(host.Size, func(i int) int { return job.Domains.HostOf(int(peers.Proc(host.Rank(i)).Rank)) })
	}
	return ranks
}

// hostsOf visits no rank if they are evenly spaced, in a job that is mapped by slot or by node.
func hostsOf(job *pmi.Job, peers *group.Group) *coll.Partition {
	size, stride, pattern := peers.Size(), peers.Stride(), job.Placement[0]
	bySlot := pattern.End >= job.Size
	switch {
	case len(job.Placement) > 1 || stride <= 0:
	case bySlot && stride >= pattern.Each:
		return coll.Blocked(size, 1, 0)
	case bySlot && pattern.Each%stride == 0:
		return coll.Blocked(size, pattern.Each/stride, int(peers.Proc(0).Rank)%pattern.Each/stride)
	case pattern.Each == 1:
		return coll.Cyclic(size, pattern.End/gcd(pattern.End, stride))
	}
	return coll.PartitionBy(size, func(rank int) int { return job.HostOf(int(peers.Proc(rank).Rank)) })
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
