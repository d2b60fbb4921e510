package core

import (
	"cmp"
	"math"
	"slices"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/group"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// Partitioned is one end of a persistent transfer whose parts leave as they become ready.
//
// The two ends are paired when both have been started (partitioned_pairing.go). After that
// each of the sender's partitions is a message on a context of the transfer's own, with its
// number as its tag.
//
// The rank's lock guards it, and the unexported methods need that lock.
type Partitioned struct {
	link       *Comm  // its one peer is the other end
	unlink     func() // nil if the peer is ProcNull
	buf        datatype.Buffer
	partitions int
	sending    bool
	procNull   bool // the peer is ProcNull
	status     request.Status

	pairing *pairing     // nil once the end is matched
	end     *unpairedEnd // of a receive, until then
	matched bool
	failure error   // of the match, or of a piece that was to arrive
	pieces  []piece // the sender's partitions

	round   *round        // nil unless a start is under way
	spare   *round        // a finished one, for the next start
	pending int           // the pieces of this start that have not completed
	need    progress.Need // held while a start waits for the match
}

// round is the request of one start.
type round struct {
	request.Request
	transfer *Partitioned
}

func (*round) Cancel() error {
	return errs.New(errs.Request, "a partitioned transfer cannot be cancelled")
}

func (r *round) Recycle() { r.transfer.spare = r }

func (p *Partitioned) newRound() *round {
	r := p.spare
	p.spare = nil
	if r == nil {
		r = &round{transfer: p}
		r.Init(p.link.instance.engine, r)
	}
	return r
}

// piece is one of the sender's partitions, at either end.
type piece struct {
	transfer       *Partitioned
	ready, arrived bool
}

// Partition returns one end of a transfer of buf in equal partitions. The ends may cut it differently.
func (c *Comm) Partition(buf datatype.Buffer, partitions, peer, tag int, sending bool) (*Partitioned, error) {
	role := "source"
	if sending {
		role = "dest"
	}
	if partitions <= 0 || int64(partitions) > math.MaxInt32 || buf.Size()%int64(partitions) != 0 {
		return nil, errs.New(errs.Arg, "the buffer cannot be cut into %d equal partitions", partitions)
	}
	if err := c.checkEnvelope(role, peer, tag); err != nil {
		return nil, err
	}
	if err := c.lock(); err != nil {
		return nil, err
	}
	defer c.unlock()
	in := c.instance
	p := &Partitioned{link: in.newCommLocked(), buf: buf, partitions: partitions, sending: sending, status: fromProcNull}
	if sending {
		p.pieces = make([]piece, partitions)
	}
	p.procNull = peer == request.ProcNull
	if p.procNull {
		p.matched = true
		return p, nil
	}
	other := c.p.Peers.Proc(peer)
	p.link.p.Peers, p.status = group.Range(other, 1), request.Status{Source: int32(peer), Tag: int32(tag), Bytes: buf.Size()}
	p.link.noteSpanLocked()
	p.unlink = c.linkLocked(p.link)
	p.pairing = c.pairingOf(pairingKey{other, tag, sending})
	p.pairing.add(p)
	return p, nil
}

// endInfo is what an end tells the other of itself.
type endInfo struct{ context, partitions, bytes int64 }

func (p *Partitioned) endInfo() endInfo {
	return endInfo{int64(p.link.p.Context), int64(p.partitions), p.buf.Size()}
}

// match ends the pairing of a started end, with the other's endInfo or a failure.
func (p *Partitioned) match(other endInfo, err error) {
	p.matched, p.pairing, p.end, p.failure = true, nil, nil, err
	if err == nil {
		p.link.p.Contexts = []pml.Context{pml.Context(other.context)}
		p.failure = p.fit(other.partitions, other.bytes)
	}
	p.need.Release()
	p.begin()
}

// fit checks this end's size against the other's. As with any receive, the buffer may be longer than the data.
func (p *Partitioned) fit(partitions, bytes int64) error {
	sent, capacity := bytes, p.buf.Size()
	if p.sending {
		sent, capacity = capacity, sent
	}
	if sent > capacity {
		return errs.New(errs.Truncate, "the partitioned send has %v, but its receive holds %v", errs.Bytes(sent), errs.Bytes(capacity))
	}
	p.status.Bytes = sent
	if !p.sending {
		p.pieces = make([]piece, partitions)
	}
	return nil
}

// Start begins a transfer. The last one must have completed.
func (p *Partitioned) Start() (request.Ref, error) {
	if err := p.link.lock(); err != nil {
		return request.Ref{}, errs.New(errs.Request, "the partitioned transfer has been freed")
	}
	defer p.link.unlock()
	if p.round != nil {
		return request.Ref{}, errs.New(errs.Request, "the transfer's last start has not completed")
	}
	p.link.holds++
	p.round = p.newRound()
	ref := p.round.Ref()
	clear(p.pieces)
	if p.matched {
		p.begin()
	} else {
		p.need = p.link.instance.engine.Need(false)
		p.pairing.start(p)
	}
	return ref, nil
}

// begin moves what can be moved, once the transfer is both started and matched.
func (p *Partitioned) begin() {
	p.pending = 1 // so that the start cannot complete within the loop
	p.failure = cmp.Or(p.failure, p.link.barred)
	p.round.Err = p.failure
	if p.failure == nil {
		p.pending += len(p.pieces)
		for i := range p.pieces {
			if !p.sending || p.pieces[i].ready {
				p.move(i)
			}
		}
	}
	p.finishPiece()
}

func (p *Partitioned) move(i int) {
	size := p.status.Bytes / int64(len(p.pieces))
	messages, data := p.link.instance.pml, p.buf.Slice(int64(i)*size, size)
	p.pieces[i].transfer = p
	switch {
	case !p.sending:
		messages.Irecv(&p.link.p, data, 0, i).Then(&p.pieces[i])
	case p.procNull || messages.TrySend(&p.link.p, data, 0, i):
		p.finishPiece()
	default:
		messages.Isend(&p.link.p, data, 0, i, 0).Then(&p.pieces[i])
	}
}

func (c *piece) Completed(r *request.Request) {
	_, err := r.Finish()
	c.arrived, c.transfer.round.Err = true, cmp.Or(c.transfer.round.Err, err)
	if p := c.transfer; !p.sending { // for Arrived
		p.failure = cmp.Or(p.failure, err)
	}
	c.transfer.finishPiece()
}

// finishPiece counts one piece, and completes the start after the last.
func (p *Partitioned) finishPiece() {
	p.pending--
	if p.pending > 0 {
		return
	}
	round := p.round
	p.round, round.Status = nil, p.status
	p.link.releaseLocked()
	round.Complete()
}

func (p *Partitioned) check(partition int, sending bool) error {
	switch {
	case sending && !p.sending:
		return errs.New(errs.Request, "the request is a partitioned receive, which has nothing to mark as ready")
	case p.sending && !sending:
		return errs.New(errs.Request, "the request is a partitioned send, at which nothing arrives")
	case partition < 0 || partition >= p.partitions:
		return errs.New(errs.Arg, "partition %d is not from 0 to %d", partition, p.partitions-1)
	}
	return nil
}

// Ready lets a partition of a started send leave.
func (p *Partitioned) Ready(partition int) error {
	engine := p.link.instance.engine
	engine.Lock()
	defer engine.Unlock()
	switch err := cmp.Or(p.check(partition, true), p.failure); {
	case err != nil:
		return err
	case p.round == nil:
		return errs.New(errs.Request, "partition %d is marked as ready, but no start is waiting for it", partition)
	case p.pieces[partition].ready:
		return errs.New(errs.Request, "partition %d has already been marked as ready", partition)
	}
	p.pieces[partition].ready = true
	if p.matched {
		p.move(partition)
	} else {
		engine.Poll()
	}
	return nil
}

// Arrived polls once, and reports whether a partition of a receive is whole. Between starts all are.
func (p *Partitioned) Arrived(partition int) (bool, error) {
	if err := p.check(partition, false); err != nil {
		return false, err
	}
	engine := p.link.instance.engine
	engine.Lock()
	if !p.hasArrived(partition) {
		engine.Poll()
	}
	if !p.hasArrived(partition) {
		engine.UnlockAfterMiss()
		return false, nil
	}
	defer engine.Unlock()
	return true, p.failure
}

// hasArrived reports whether all the sender's partitions that overlap one of the receiver's have arrived.
func (p *Partitioned) hasArrived(partition int) bool {
	if p.round == nil || !p.matched || p.status.Bytes == 0 {
		return p.round == nil
	}
	pieces := int64(len(p.pieces))
	theirs, ours := p.status.Bytes/pieces, p.buf.Size()/int64(p.partitions)
	first, end := int64(partition)*ours/theirs, (int64(partition+1)*ours+theirs-1)/theirs
	return !slices.ContainsFunc(p.pieces[min(first, pieces):min(end, pieces)], func(c piece) bool { return !c.arrived })
}

// Free gives up the transfer's context.
func (p *Partitioned) Free() error {
	engine := p.link.instance.engine
	engine.Lock()
	defer engine.Unlock()
	if p.link.freed || p.round != nil {
		return errs.New(errs.Request, "the partitioned transfer is under way or has been freed")
	}
	if !p.matched {
		p.pairing.withdraw(p)
	}
	if p.unlink != nil {
		p.unlink()
	}
	p.link.releaseLocked()
	return nil
}
