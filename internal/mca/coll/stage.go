package coll

// Members are some of the ranks of a schedule, in the order in which a stage numbers them.
type Members struct {
	// Participants gives their number, and where they are.
	Participants
	// Own is the number of this rank among them, or -1.
	Own int
	// Rank returns the rank of a member.
	Rank func(member int) int
}

// Range returns size consecutive ranks of p.
func (p *Schedule) Range(first, size int) *Members {
	m := &Members{Own: p.Rank - first, Rank: func(member int) int { return first + member }}
	m.Size, m.Hosts = size, p.Hosts.Slice(first, size)
	if m.Own < 0 || m.Own >= size {
		m.Own = -1
	}
	return m
}

// HostOf returns the ranks on the host of this rank, given its rank.
func (ranks *Participants) HostOf(rank int) *Members {
	var m *Members
	if ranks.Hosts == nil {
		m = &Members{Participants: Participants{Size: ranks.Size}, Own: rank, Rank: func(member int) int { return member }}
	} else {
		m = ranks.Hosts.Around(rank)
	}
	m.Domains = ranks.Domains
	return m
}

// Stage is a collective operation that is part of another. It is never an irregular one: blocks
// follow one another in its buffers, though they may differ in size.
type Stage struct {
	Operation Operation
	// Members are the ranks that take part. Nil means all.
	Members *Members
	// Root is the number of one of them, if the operation has a root.
	Root int
	// Bytes is that of a Shape. Uneven, if not nil, gives each member's block instead.
	Bytes  int64
	Uneven *Uneven
	// Send and Recv are the stage's buffers, where they matter on this rank.
	Send, Recv Span
	// Algorithm is nil to let the modules choose.
	Algorithm Algorithm
}

// inclusion is how the schedule of a stage fits into the one that includes it.
type inclusion struct {
	outer   *Schedule
	members *Members // nil if they are the outer schedule's ranks
	buffers [roles]Span
}

// Include adds the steps of a stage and a wait, if this rank takes part.
func (p *Schedule) Include(s Stage) {
	if s.Members != nil && s.Members.Own < 0 {
		return
	}
	inner := &Schedule{
		Rank: p.Rank, Participants: p.Participants, Uneven: s.Uneven, modules: p.modules, top: p.top,
		Shape: Shape{Operation: s.Operation, InPlace: p.mayShare(s.Send, s.Recv), Commutes: p.Commutes, Bytes: s.Bytes, Unit: p.Unit},
		// The stage's scratch space is free again after its wait.
		inclusion: inclusion{p, s.Members, [roles]Span{s.Send, s.Recv, {Role: Scratch, Offset: p.used}}},
	}
	if s.Members != nil {
		inner.Rank, inner.Participants = s.Members.Own, s.Members.Participants
		inner.Oversubscribed = p.Oversubscribed
	}
	if s.Operation.Rooted() {
		inner.Root = s.Root
	}
	if s.Uneven != nil {
		inner.Bytes = s.Uneven.Offset(inner.Size) / int64(inner.Size)
	}
	if s.Bytes != p.Bytes || s.Uneven != nil {
		p.Exact()
	}
	inner.build(s.Algorithm)
	p.ScratchSize = max(p.ScratchSize, p.used+inner.ScratchSize)
	p.Wait()
}

// restate gives a step of a stage the peer and the spans that it has in the outer schedule.
func (in *inclusion) restate(s *Step) {
	if in.members != nil && s.isMessage() {
		s.Peer = in.members.Rank(s.Peer)
	}
	s.Dst, s.A, s.B = in.buffers[s.Dst.Role].At(s.Dst), in.buffers[s.A.Role].At(s.A), in.buffers[s.B.Role].At(s.B)
}
