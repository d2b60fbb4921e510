package pt2pt

import (
	"cmp"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/fpenv"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/bml"
	"github.com/covey-mpi/covey/internal/mca/osc"
)

// These bound the memory of a window's messages, at both ends.
const (
	maxInFlight   = 32 // sends and answers in flight, past which an access waits
	maxUnanswered = 64 // operations in a row to one target, after which one asks for an answer
)

// target is what an origin knows of a rank.
type target struct {
	rank       int
	unanswered int       // operations sent since the last one whose answer confirms all before it
	expected   []*answer // oldest first; the first has not come, though later ones may have
	answered   int64     // how many answers have left expected
	refused    bool      // an access was outside its memory, and no call has said so yet

	peer        *bml.Peer
	key         *key // nil until asked for
	transfers   int  // RDMA transfers in flight
	passed      int  // the fences that it is known to have passed
	copyRefused bool // by the kernel, so it is not asked again
}

func (m *module) target(rank int) *target {
	if m.targets[rank] == nil {
		m.targets[rank] = &target{rank: rank, peer: m.Peers.Peer(m.Comm.Peers.Proc(rank))}
	}
	return m.targets[rank]
}

func (t *target) refusal() error {
	return errs.New(errs.RMARange, "an access to rank %d lies outside the memory that it has attached to the window", t.rank)
}

// transfer is an access whose caller has a request for it.
type transfer struct {
	done    *request.Request
	pending int
	err     error
}

func (x *transfer) release(err error) {
	x.err = cmp.Or(x.err, err)
	x.pending--
	if x.pending == 0 && x.done != nil {
		x.done.Fail(x.err)
	}
}

func (m *module) Start(a osc.Access, done *request.Request) error {
	m.Engine.Lock()
	defer m.Engine.Unlock()
	t, k := m.target(a.Rank), kindUpdate
	if a.Result.Size() > 0 {
		k = kindFetch
	}
	// Only its owner knows a dynamic window. An access of several operations must pass or fail as one.
	if m.Dynamic && (a.Size > maxData || !a.Type.Dense() && a.Size > maxVectors) {
		if err := cmp.Or(m.sendPieces(t, kindCheck, &a, nil), m.flush(a.Rank, a.Rank+1, false)); err != nil {
			return err
		}
	}
	if done == nil {
		return m.issue(t, k, &a, nil)
	}
	x := &transfer{pending: 1}
	err := m.issue(t, k, &a, x)
	if err == nil {
		x.done = done
	}
	x.release(nil)
	return err
}

func (m *module) issue(t *target, k kind, a *osc.Access, x *transfer) error {
	if taken, err := m.bypass(t, a, x); taken || err != nil {
		return err
	}
	return m.sendPieces(t, k, a, x)
}

// sendPieces sends an access as operations that each end with an element.
func (m *module) sendPieces(t *target, k kind, a *osc.Access, x *transfer) error {
	var initial [8]vector
	vectors, unit := initial[:0], a.Element.Size()
	start, at, end := int64(0), int64(0), min(maxData/unit*unit, a.Size) // in the packed stream
	for offset, size := range a.Type.AllPieces(a.Count) {
		for size > 0 {
			n := min(size, end-at)
			vectors = extend(vectors, a.Offset+offset, n)
			offset, size, at = offset+n, size-n, at+n
			if len(vectors) >= maxVectors {
				end = (at + unit - 1) / unit * unit
			}
			if at < end {
				continue
			}
			if err := m.sendOperation(t, k, a, vectors, start, end-start, x); err != nil || end == a.Size {
				return err
			}
			vectors, start, end = vectors[:0], end, min(end+maxData/unit*unit, a.Size)
		}
	}
	return nil
}

func (m *module) awaitRoom() error {
	if m.inFlight < maxInFlight {
		return m.failure
	}
	return m.await(func() bool { return m.inFlight <= maxInFlight/2 })
}

// sendOperation sends the part of an access that has size bytes from start.
func (m *module) sendOperation(t *target, k kind, a *osc.Access, vectors []vector, start, size int64, x *transfer) error {
	if err := m.awaitRoom(); err != nil {
		return err
	}
	h, data := header{kind: k, op: a.Op, vectors: len(vectors), size: int(size), rounding: fpenv.Current()}, a.Origin
	if a.Op >= 0 {
		h.element = a.Element.Code()
	}
	if k == kindCheck || a.Op.Reads() {
		data = datatype.Buffer{}
	} else if a.Op != osc.CompareAndSwap {
		data = data.Slice(start, size)
	}
	message := m.pool.Get(h.length() + int(data.Size()))
	h.put(message)
	for i, s := range vectors {
		s.put(message[headerSize+i*vectorSize:])
	}
	data.Pack(message[h.length():], 0)
	t.unanswered++
	if k == kindFetch {
		m.expect(t, a.Result.Slice(start, size), x)
	}
	m.send(message, t.rank, tagOperation)
	if t.unanswered >= maxUnanswered {
		m.ask(t, kindFlush)
	}
	return nil
}

// ask sends an operation that touches no memory: a flush, a marker, a lock, an unlock or a request for a key.
func (m *module) ask(t *target, k kind) {
	if k == kindFlush || k == kindUnlock {
		m.expect(t, datatype.Buffer{}, nil)
	}
	message := m.pool.Get(headerSize)
	header{kind: k}.put(message)
	m.send(message, t.rank, tagOperation)
}

// answer is what an origin waits for: a message from the target, or an RDMA transfer.
type answer struct {
	module   *module
	target   *target
	result   datatype.Buffer // empty for a flush
	staging  []byte          // nil if the data goes straight to the result
	transfer *transfer
	came     bool
}

func (m *module) expect(t *target, result datatype.Buffer, x *transfer) {
	a := &answer{module: m, target: t, result: result, transfer: x}
	if result.Size() == 0 || !m.Dynamic { // only a flush tells of refusals
		t.unanswered = 0
	}
	if result.Size() == 0 || !result.Contiguous() {
		a.staging = m.pool.Get(max(int(result.Size()), 1))
		result = datatype.Bytes(a.staging)
	}
	m.track(a)
	m.PML.Irecv(m.Comm, result, t.rank, tagAnswer).Then(a)
}

func (m *module) track(a *answer) {
	if a.transfer != nil {
		a.transfer.pending++
	}
	m.inFlight++
	a.target.expected = append(a.target.expected, a)
}

func (a *answer) Completed(r *request.Request) {
	status, err := r.Finish()
	refused := err == nil && status.Bytes != a.result.Size()
	if a.staging != nil {
		if err == nil && !refused {
			a.result.Unpack(a.staging[:status.Bytes], 0)
		}
		a.module.pool.Put(a.staging)
	}
	a.arrive(refused, err)
}

func (a *answer) arrive(refused bool, err error) {
	m, t := a.module, a.target
	switch {
	case a.transfer == nil:
		t.refused = t.refused || refused
	case refused:
		a.transfer.release(t.refusal())
	default:
		a.transfer.release(err)
	}
	a.came = true
	for len(t.expected) > 0 && t.expected[0].came {
		t.expected[0], t.expected = nil, t.expected[1:]
		t.answered++
	}
	m.inFlight--
	m.settle(err)
}

// Flush serves others even if it need not wait, since a program may wait for them in a loop of gets.
func (m *module) Flush(first, end int, local bool) error {
	m.Engine.Lock()
	err := m.flush(first, end, local)
	if m.copied {
		m.copied = false
		m.Engine.Poll()
		m.Engine.UnlockAfterMiss()
	} else {
		m.Engine.Unlock()
	}
	return err
}

func (m *module) flush(first, end int, local bool) (err error) {
	for _, t := range m.targets[first:end] {
		if t != nil && t.unanswered > 0 && !local {
			m.ask(t, kindFlush)
		}
	}
	for _, t := range m.targets[first:end] {
		if t == nil {
			continue
		}
		goal := t.answered + int64(len(t.expected)) // not those that other threads ask for meanwhile
		err = cmp.Or(err, m.await(func() bool { return t.answered >= goal }))
		if t.refused && err == nil {
			t.refused, err = false, t.refusal()
		}
	}
	return err
}

func (m *module) Lock(rank int, exclusive bool) error {
	m.Engine.Lock()
	defer m.Engine.Unlock()
	k := kindLockShared
	if exclusive {
		k = kindLockExclusive
	}
	// The target stops serving once any rank is lost, so the grant alone cannot end the wait.
	g := &grant{module: m}
	m.PML.Irecv(m.Comm, datatype.Buffer{}, rank, tagGrant).Then(g)
	m.ask(m.target(rank), k)
	return m.await(func() bool { return g.came })
}

// grant is the receive of the message by which a target grants its lock.
type grant struct {
	module *module
	came   bool
}

func (g *grant) Completed(r *request.Request) {
	_, err := r.Finish()
	g.came = true
	g.module.settle(err)
}

func (m *module) Unlock(rank int, _ bool) error {
	m.Engine.Lock()
	defer m.Engine.Unlock()
	t := m.target(rank)
	// An operation follows the earlier ones, but would overtake a transfer.
	if err := m.await(func() bool { return t.transfers == 0 }); err != nil {
		return err
	}
	m.ask(t, kindUnlock)
	return m.flush(rank, rank+1, false)
}
