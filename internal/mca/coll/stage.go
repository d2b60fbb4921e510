package coll

import "slices"

// Stage is a collective operation that is part of another. It is never an irregular one: blocks
// follow one another in its buffers, though they may differ in size.
type Stage struct {
	Operation Operation
	// Members holds the ranks that take part, in the stage's order. Nil means all.
	Members []int
	// Root is one of them, if the operation has a root.
	Root int
	// Bytes is that of a Shape. Sizes, if not nil, gives each member's block instead.
	Bytes int64
	Sizes []int64
	// Send and Recv are the stage's buffers, where they matter on this rank.
	Send, Recv Span
	// Algorithm is nil to let the modules choose.
	Algorithm Algorithm
}

// Include adds the steps of a stage and a wait, if this rank takes part.
func (p *Schedule) Include(s Stage) {
	if s.Members == nil {
		s.Members = Ranks(0, p.Size)
	}
	if !slices.Contains(s.Members, p.Rank) {
		return
	}
	inner := p.inner(&s)
	inner.build(s.Algorithm)
	if inner.err != nil {
		p.err = inner.err
	}
	p.exact = p.exact || inner.exact || s.Bytes != p.Bytes || s.Sizes != nil
	// The stage's scratch space is free again after its wait.
	buffers := [roles]Span{s.Send, s.Recv, {Role: Scratch, Offset: p.used}}
	p.ScratchSize = max(p.ScratchSize, p.used+inner.ScratchSize)
	outer := func(span Span) Span { return buffers[span.Role].At(span) }
	for _, step := range inner.Steps {
		step.Peer, step.Dst, step.A, step.B = s.Members[step.Peer], outer(step.Dst), outer(step.A), outer(step.B)
		if step.Action != CopyStep || step.Dst != step.A {
			p.Steps = append(p.Steps, step)
		}
	}
	p.Wait()
}

// inner returns the empty schedule of a stage.
func (p *Schedule) inner(s *Stage) *Schedule {
	inner := &Schedule{
		Rank: slices.Index(s.Members, p.Rank), Sizes: s.Sizes, modules: p.modules,
		Participants: Participants{Size: len(s.Members), Oversubscribed: p.Oversubscribed},
		Shape: Shape{
			Operation: s.Operation, InPlace: p.mayShare(s.Send, s.Recv), Commutes: p.Commutes, Bytes: s.Bytes, Unit: p.Unit,
		},
	}
	if s.Operation.Rooted() {
		inner.Root = slices.Index(s.Members, s.Root)
	}
	if s.Sizes != nil {
		inner.Bytes = Total(s.Sizes) / int64(inner.Size)
	}
	if p.Hosts != nil {
		inner.Hosts = HostsOf(inner.Size, func(i int) int { return p.Hosts[s.Members[i]] })
	}
	return inner
}

// HostsOf returns the value for Participants.Hosts.
func HostsOf(size int, hostOf func(rank int) int) []int {
	hosts := make([]int, size)
	for rank := range hosts {
		hosts[rank] = hostOf(rank)
	}
	if slices.Min(hosts) == slices.Max(hosts) {
		return nil
	}
	return hosts
}

// Ranks returns count consecutive ranks.
func Ranks(first, count int) []int {
	ranks := make([]int, count)
	for i := range ranks {
		ranks[i] = first + i
	}
	return ranks
}

// Total returns the sum of sizes.
func Total(sizes []int64) (total int64) {
	for _, size := range sizes {
		total += size
	}
	return total
}
