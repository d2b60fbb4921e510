package coll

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
)

// Step is one instruction of a schedule.
type Step struct {
	Action Action
	// Optional says that both sides leave out the message if it is empty.
	Optional  bool
	Peer      int
	Dst, A, B Span
}

// Schedule is the steps of one rank for one shape. It ends with an implied wait.
type Schedule struct {
	Rank int
	Participants
	Shape
	// Sizes holds the size of each rank's block, where they differ and every rank knows them all.
	Sizes       []int64
	Steps       []Step
	ScratchSize int64

	users   int     // the invocations that run it, and the persistent calls that have ever had it
	class   int     // the size class, for the tag
	offsets []int64 // of the blocks that Sizes describes, and of their end
	used    int64   // scratch space that has been set aside
	spare   Span    // the scratch space that Inbox returns
	modules Modules
	err     error

	// scales says that it serves every size from leastBytes to Bytes, and that its spans and ScratchSize
	// count blocks of the call's size. Otherwise leastBytes is Bytes.
	scales     bool
	leastBytes int64
	exact      bool // it cannot scale, because it cuts the data, or a stage has other sizes than the call

	// mailboxSteps is Steps in the order that mailboxes need, or nil if they cannot carry the call. It is
	// valid once mailboxesTried is set.
	mailboxSteps   []Step
	mailboxesTried bool
	// directSteps is the same for a direct run, once directTried is set.
	directSteps []Step
	directTried bool
}

// Schedule returns the schedule of a rank.
func (m Modules) Schedule(ranks Participants, rank int, shape Shape, sizes []int64) (*Schedule, error) {
	p := &Schedule{}
	p.rebuild(m, ranks, rank, shape, sizes)
	return p, p.err
}

// rebuild makes p a new schedule, in the memory of its old one. It keeps sizes.
func (p *Schedule) rebuild(m Modules, ranks Participants, rank int, shape Shape, sizes []int64) {
	*p = Schedule{
		Rank: rank, Participants: ranks, Shape: shape, Sizes: sizes, Steps: p.Steps[:0],
		modules: m, class: shape.sizeClass(), leastBytes: shape.Bytes,
	}
	p.build(nil)
	p.Hosts, p.offsets = nil, nil // they grow with the ranks, and a cached schedule has no use for them
}

// build runs an algorithm, or the one that the modules choose.
func (p *Schedule) build(algorithm Algorithm) {
	if len(p.Sizes) > 0 {
		p.offsets = make([]int64, len(p.Sizes)+1)
		for i, size := range p.Sizes {
			p.offsets[i+1] = p.offsets[i] + size
		}
	}
	if algorithm == nil {
		algorithm, p.err = p.modules.choose(&p.Participants, p.Shape)
	}
	if p.err == nil {
		algorithm(p)
	}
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
	case p.offsets == nil:
		return p.Blocks(role, 0, 1)
	case p.Split > 0 && p.Rank >= int(p.Split):
		return Span{role, 0, p.Sizes[p.Rank-int(p.Split)]}
	}
	return Span{role, 0, p.Sizes[p.Rank]}
}

// Blocks returns the blocks from first up to end, of a buffer in which they follow one another.
func (p *Schedule) Blocks(role Role, first, end int) Span {
	if p.offsets != nil {
		return Span{role, p.offsets[first], p.offsets[end] - p.offsets[first]}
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
	p.exact = true
	return max(p.Unit, 1)
}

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

// message adds a send or a receive. Most blocks of a large alltoallv tend to be empty.
func (p *Schedule) message(s Step) {
	s.Optional = p.Operation == Alltoallv
	p.Steps = append(p.Steps, s)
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
	if n := len(p.Steps); n > 0 && p.Steps[n-1].Action != WaitStep {
		p.Steps = append(p.Steps, Step{Action: WaitStep})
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
	if dst != src && src.Size != 0 {
		p.Steps = append(p.Steps, Step{Action: CopyStep, Dst: dst, A: src})
	}
}

// Apply sets dst to a op b. Dst may be either of them.
func (p *Schedule) Apply(dst, a, b Span) {
	if dst.Size > 0 {
		p.Steps = append(p.Steps, Step{Action: CombineStep, Dst: dst, A: a, B: b})
	}
}

// Combine sets dst to the reduction of this rank's operand and a peer's, the lower rank's first.
func (p *Schedule) Combine(dst, mine Span, peer int, theirs Span) {
	if peer < p.Rank {
		mine, theirs = theirs, mine
	}
	p.Apply(dst, mine, theirs)
}
