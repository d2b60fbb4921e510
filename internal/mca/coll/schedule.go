package coll

import "slices"

// Role names a buffer of a call. Steps hold roles and offsets, never addresses, so one schedule
// serves every call of its shape.
type Role uint8

// The roles.
const (
	Send    Role = iota // the caller's input, which steps only read
	Recv                // the caller's output; also the one buffer of a bcast
	Scratch             // memory that belongs to the invocation
	roles
)

// Span is a stretch of a buffer's packed data.
type Span struct {
	Role         Role
	Offset, Size int64
}

// The sizes of spans of an irregular call, whose true size only the invocation knows.
const (
	Entire = -1 // the whole buffer
	Listed = -2 // block number Offset of the role's list
)

// Slice returns size bytes of s, from an offset.
func (s Span) Slice(offset, size int64) Span { return Span{s.Role, s.Offset + offset, size} }

// At returns the part of s that lies where piece does in its own buffer.
func (s Span) At(piece Span) Span { return s.Slice(piece.Offset, piece.Size) }

// Action is what a step does.
type Action uint8

// The actions. Sends and receives only start; the others are over before the next step.
const (
	SendStep     Action = iota // send A to Peer
	RecvStep                   // receive Dst from Peer
	WaitStep                   // wait for every send and receive so far
	CopyStep                   // Dst = A
	CombineStep                // Dst = A op B
	SendCopyStep               // copy A to the start of Dst, and send that to Peer
	RepeatStep                 // run the schedule's loop number Peer
)

// Step is one instruction of a schedule.
type Step struct {
	Action Action
	// Optional says that both sides leave out the message if it is empty.
	Optional bool
	// mailbox is 0 for a matched message, and otherwise one more than the peer's number in the series' Mailboxes.
	mailbox   int32
	Peer      int
	Dst, A, B Span
}

func (s *Step) isSend() bool    { return s.Action == SendStep || s.Action == SendCopyStep }
func (s *Step) isMessage() bool { return s.isSend() || s.Action == RecvStep }

// Uneven describes blocks that follow one another and may differ in size.
type Uneven struct {
	// Offset returns where a block starts. After the last block, that is their total size.
	Offset func(block int) int64
	// Largest is the size of the largest block. Only a reduce-scatter needs it.
	Largest int64
}

// UnevenOf describes blocks of these sizes.
func UnevenOf(sizes []int64) *Uneven {
	offsets := make([]int64, len(sizes)+1)
	for i, size := range sizes {
		offsets[i+1] = offsets[i] + size
	}
	return &Uneven{func(block int) int64 { return offsets[block] }, slices.Max(sizes)}
}

// Block returns the part of s that one block takes.
func (u *Uneven) Block(s Span, block int) Span {
	return s.Slice(u.Offset(block), u.Offset(block+1)-u.Offset(block))
}

// Schedule is the steps of one rank for one shape. It ends with an implied wait.
type Schedule struct {
	Rank int
	Participants
	Shape
	// Uneven is nil unless the ranks' blocks may differ in size, and every rank knows them all.
	Uneven      *Uneven
	Steps       []Step
	ScratchSize int64
	// ByHost says that only one rank of each host sends to other hosts, after it has heard from all the
	// ranks of its own and before any of those can finish. An algorithm sets it, to allow mailboxes.
	ByHost bool

	sizes   []int64 // those that Uneven describes, if the call gave them
	users   int     // the invocations that run it, and the persistent calls that have ever had it
	class   int     // the size class, for the tag
	used    int64   // scratch space that has been set aside
	spare   Span    // the scratch space that Inbox returns
	modules Modules
	err     error

	// top is the schedule that gets the steps. It is this one, unless this is that of a stage.
	top *Schedule
	inclusion
	loops     []loop
	expanding bool // Steps is those of one turn of a loop

	// scales says that it serves every size from leastBytes to Bytes, and that its spans and ScratchSize
	// count blocks of the call's size. Otherwise leastBytes is Bytes.
	scales     bool
	leastBytes int64
	exact      bool // it cannot scale
	cuts       bool // it cuts the data

	// mailboxSteps is Steps in the order that mailboxes need, or nil if they cannot carry the call. It is
	// valid once mailboxesTried is set.
	mailboxSteps   []Step
	mailboxesTried bool
	mixed          bool // some of mailboxSteps are matched messages
	// directSteps is the same for a direct run, once directTried is set.
	directSteps []Step
	directTried bool
}

// Schedule returns the schedule of a rank. Sizes is for a ReduceScatter or an Allgatherv.
func (m Modules) Schedule(ranks Participants, rank int, shape Shape, sizes []int64) (*Schedule, error) {
	return m.ScheduleBy(nil, ranks, rank, shape, sizes)
}

// ScheduleBy is Schedule with a given algorithm. The modules still choose those of its stages.
func (m Modules) ScheduleBy(algorithm Algorithm, ranks Participants, rank int, shape Shape, sizes []int64) (*Schedule, error) {
	p := &Schedule{}
	p.rebuild(m, algorithm, ranks, rank, shape, sizes)
	return p, p.err
}

// rebuild makes p a new schedule, in the memory of its old one. It keeps sizes.
func (p *Schedule) rebuild(m Modules, algorithm Algorithm, ranks Participants, rank int, shape Shape, sizes []int64) {
	*p = Schedule{
		Rank: rank, Participants: ranks, Shape: shape, sizes: sizes, Steps: p.Steps[:0], top: p,
		modules: m, class: shape.sizeClass(), leastBytes: shape.Bytes,
	}
	if len(sizes) > 0 {
		p.Uneven = UnevenOf(sizes)
	}
	if !p.isEmpty() {
		p.build(algorithm)
	}
}

// isEmpty reports whether the call moves no data on any rank, if it is correct. It then needs no message,
// since only a barrier has to synchronize. The other calls do not show a rank all the sizes.
func (p *Schedule) isEmpty() bool {
	switch o := p.Operation; {
	case o == Barrier || o.Neighborly() || p.Bytes != 0 || p.Excess != 0:
		return false
	case o == ReduceScatter || o == Allgatherv && p.Split == 0:
		return p.Uneven != nil && p.Uneven.Largest == 0
	default:
		return !o.Irregular()
	}
}

// build runs an algorithm, or the one that the modules choose.
func (p *Schedule) build(algorithm Algorithm) {
	if algorithm == nil {
		var err error
		algorithm, err = p.modules.choose(&p.Participants, p.Shape)
		if err != nil {
			p.top.err = err
			return
		}
	}
	algorithm(p)
}

// Peers returns the ranks that the blocks of a buffer stand for: on an intercommunicator, the other group.
func (p *Schedule) Peers() (first, count int) {
	if split := int(p.Split); p.Rank < split {
		return split, p.Size - split
	} else if split > 0 {
		return 0, split
	}
	return 0, p.Size
}

// Whole returns a buffer that holds just this rank's data.
func (p *Schedule) Whole(role Role) Span {
	switch {
	case p.Operation.Irregular():
		return Span{role, 0, Entire}
	case p.Uneven == nil:
		return p.Blocks(role, 0, 1)
	}
	return Span{role, 0, p.Block(role, p.RankInGroup()).Size}
}

// RankInGroup returns Rank, except in the second group of an intercommunicator, which it numbers from 0.
func (p *Schedule) RankInGroup() int {
	if p.Rank >= int(p.Split) {
		return p.Rank - int(p.Split)
	}
	return p.Rank
}

// Blocks returns the blocks from first up to end, of a buffer in which they follow one another.
func (p *Schedule) Blocks(role Role, first, end int) Span {
	if p.Uneven != nil {
		start := p.Uneven.Offset(first)
		return Span{role, start, p.Uneven.Offset(end) - start}
	}
	size := p.Bytes
	if role == Recv {
		size += p.Excess
	}
	return Span{role, int64(first) * size, int64(end-first) * size}
}

// Block returns one block of a buffer that has one for each peer.
func (p *Schedule) Block(role Role, index int) Span {
	if p.Operation.Irregular() {
		return Span{role, int64(index), Listed}
	}
	return p.Blocks(role, index, index+1)
}

// Grain returns the size of the pieces that the data may be cut into. An algorithm that cuts it must ask,
// since where it cuts depends on the exact size.
func (p *Schedule) Grain() int64 {
	p.top.exact, p.top.cuts = true, true
	return max(p.Unit, 1)
}

// Exact says that the steps for another size, even one in the same class, may not be these in proportion.
func (p *Schedule) Exact() { p.top.exact = true }

// Temporary sets aside scratch space.
func (p *Schedule) Temporary(size int64) Span {
	s := Span{Scratch, p.used, size}
	p.used += (size + 63) &^ 63
	p.ScratchSize = max(p.ScratchSize, p.used)
	return s
}

// mayShare reports whether two spans can have memory in common.
func (p *Schedule) mayShare(a, b Span) bool {
	if a.Role == b.Role {
		return a.Offset < b.Offset+b.Size && b.Offset < a.Offset+a.Size
	}
	return p.InPlace && a.Role != Scratch && b.Role != Scratch
}

// Inbox returns where to receive an operand that is to be combined with mine into dst: dst itself
// if that is free, and otherwise space that the next Inbox may return again.
func (p *Schedule) Inbox(dst, mine Span) Span {
	if !p.mayShare(dst, mine) {
		return dst
	}
	if p.spare.Size < dst.Size {
		p.spare = p.Temporary(dst.Size)
	}
	return p.spare.Slice(0, dst.Size)
}

// Ahead returns the rank that is distance places after this one, round the ring of ranks.
func (p *Schedule) Ahead(distance int) int { return ((p.Rank+distance)%p.Size + p.Size) % p.Size }

// add adds a step, unless it would do nothing.
func (p *Schedule) add(s Step) {
	for ; p != p.top; p = p.outer {
		p.restate(&s)
	}
	if s.Action != CopyStep || s.Dst != s.A {
		p.Steps = append(p.Steps, s)
	}
}

// message adds a send or a receive. Most blocks of a large alltoallv tend to be empty.
func (p *Schedule) message(s Step) {
	s.Optional = p.Operation == Alltoallv
	p.add(s)
}

// Send starts to send data. Messages between two ranks match in the order of their steps.
func (p *Schedule) Send(peer int, data Span) { p.message(Step{Action: SendStep, Peer: peer, A: data}) }

// SendCopy is Send by way of other space, which leaves data free at once.
func (p *Schedule) SendCopy(peer int, data, via Span) {
	p.message(Step{Action: SendCopyStep, Peer: peer, A: data, Dst: via})
}

// Recv starts to receive data.
func (p *Schedule) Recv(peer int, data Span) {
	p.message(Step{Action: RecvStep, Peer: peer, Dst: data})
}

// Wait waits for every send and receive so far.
func (p *Schedule) Wait() {
	top := p.top
	if n := len(top.Steps); n > 0 && top.Steps[n-1].Action != WaitStep || n == 0 && top.expanding {
		top.Steps = append(top.Steps, Step{Action: WaitStep})
	}
}

// Exchange sends to one rank and receives from another, and waits.
func (p *Schedule) Exchange(to int, out Span, from int, in Span) {
	p.Send(to, out)
	p.Recv(from, in)
	p.Wait()
}

// Copy sets dst to src.
func (p *Schedule) Copy(dst, src Span) {
	if src.Size != 0 {
		p.add(Step{Action: CopyStep, Dst: dst, A: src})
	}
}

// Apply sets dst to a op b. Dst may be either of them.
func (p *Schedule) Apply(dst, a, b Span) {
	if dst.Size > 0 {
		p.add(Step{Action: CombineStep, Dst: dst, A: a, B: b})
	}
}

// Combine sets dst to the reduction of this rank's operand and a peer's, the lower rank's first.
func (p *Schedule) Combine(dst, mine Span, peer int, theirs Span) {
	if peer < p.Rank {
		mine, theirs = theirs, mine
	}
	p.Apply(dst, mine, theirs)
}
