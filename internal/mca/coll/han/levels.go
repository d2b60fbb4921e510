package han

import "github.com/covey-mpi/covey/internal/mca/coll"

// levels is a rank's place in the two levels of a call. The comments here speak of hosts. Where the
// ranks share one host, its domains take their place.
type levels struct {
	*coll.Schedule
	hosts   *coll.Partition
	local   *coll.Members // the ranks of this host
	leader  int           // which of those leads it: the root, or else the first
	leaders *coll.Members // of each host
}

func levelsOf(p *coll.Schedule) levels {
	l := levels{Schedule: p, hosts: p.Hosts, leaders: &coll.Members{Own: -1}}
	if p.Hosts != nil {
		l.local, l.leaders.Hosts = p.HostOf(p.Rank), coll.Blocked(p.Hosts.Count(), 1, 0)
	} else {
		l.local, l.hosts = p.Domains.Around(p.Rank), p.Domains
	}
	hosts, own, roots := l.hosts, l.hosts.Of(p.Rank), l.hosts.Of(p.Root)
	if own == roots {
		l.leader = hosts.Index(p.Root)
	}
	if l.leads() {
		l.leaders.Own = own
	}
	l.leaders.Size = hosts.Count()
	l.leaders.Rank = func(host int) int {
		if host == roots {
			return p.Root
		}
		return hosts.Member(host, 0)
	}
	return l
}

func (l levels) leads() bool { return l.local.Own == l.leader }

// within adds a stage among the ranks of this host.
func (l levels) within(s coll.Stage) {
	s.Members, s.Root = l.local, l.leader
	l.Include(s)
}

// between adds a stage among the leaders.
func (l levels) between(s coll.Stage) {
	s.Members, s.Root = l.leaders, l.hosts.Of(l.Root)
	l.Include(s)
}

// atLeader returns scratch space on a leader only.
func (l levels) atLeader(size int64) coll.Span {
	if !l.leads() {
		return coll.Span{}
	}
	return l.Temporary(size)
}

func barrier(p *coll.Schedule) {
	l := levelsOf(p)
	p.ByHost = true
	l.within(coll.Stage{Operation: coll.Reduce})
	l.between(coll.Stage{Operation: coll.Barrier})
	l.within(coll.Stage{Operation: coll.Bcast})
}

func bcast(p *coll.Schedule) {
	l, stage := levelsOf(p), coll.Stage{Operation: coll.Bcast, Bytes: p.Bytes, Recv: p.Whole(coll.Recv)}
	l.between(stage)
	l.within(stage)
}

func reduce(p *coll.Schedule) {
	l, partial := levelsOf(p), p.Whole(coll.Recv)
	if p.Rank != p.Root {
		partial = l.atLeader(p.Bytes)
	}
	l.within(coll.Stage{Operation: coll.Reduce, Bytes: p.Bytes, Send: p.Whole(coll.Send), Recv: partial})
	l.between(coll.Stage{Operation: coll.Reduce, Bytes: p.Bytes, Send: partial, Recv: p.Whole(coll.Recv)})
}

func allreduce(p *coll.Schedule) {
	l, result := levelsOf(p), p.Whole(coll.Recv)
	p.ByHost = true
	l.within(coll.Stage{Operation: coll.Reduce, Bytes: p.Bytes, Send: p.Whole(coll.Send), Recv: result})
	l.between(coll.Stage{Operation: coll.Allreduce, Bytes: p.Bytes, Send: result, Recv: result})
	l.within(coll.Stage{Operation: coll.Bcast, Bytes: p.Bytes, Recv: result})
}
