package pt2pt

import (
	"cmp"
	"slices"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/fpenv"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/bml"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/osc"
)

// These bound the memory of a window's messages, at both ends.
const (
	maxInFlight   = 32 // sends and answers in flight, past which an access waits
	maxUnanswered = 64 // operations in a row to one target, after which one asks for an answer
)

// maxIndexed is how many targets are found without a map.
const maxIndexed = 256

// target is what an origin knows of a rank.
type target struct {
	rank       int
	unanswered int       // operations sent since the last one whose answer confirms all before it
	expected   []*answer // oldest first; the first has not come, though later ones may have
	answered   int64     // how many answers have left expected
	refused    bool      // an access was outside its memory, and no call has said so yet
	busy       bool      // it is in the module's list
	batch      []byte    // operations that are yet to be sent (batch.go); from the pool
	part       osc.Part  // zero until it has been asked for

	peer        *bml.Peer
	network     btl.Endpoint // has the RDMA of the messaging layer's own network, if there is any
	atomics     atomics
	key         *key // nil until asked for
	transfers   int  // RDMA transfers in flight
	passed      int  // the fences that it is known to have passed
	copyRefused bool // by the kernel, so it is not asked again
}

// find returns nil for a rank that has not been used.
func (m *module) find(rank int) *target {
	if rank < maxIndexed {
		return m.first[rank]
	}
	return m.others[rank]
}

func (m *module) target(rank int) *target {
	t := m.find(rank)
	if t != nil {
		return t
	}
	t = &target{rank: rank, peer: m.Peers.Peer(m.Comm.Peers.Proc(rank)), network: m.PML.Network(m.Comm, rank)}
	if rank < maxIndexed {
		m.first[rank] = t
	} else {
		m.others[rank] = t
	}
	return t
}

func (m *module) markBusy(t *target) {
	if !t.busy {
		t.busy, m.busy = true, append(m.busy, t)
	}
}

func (m *module) Part(rank int) (osc.Part, error) {
	m.Engine.Lock()
	defer m.Engine.Unlock()
	t := m.target(rank)
	if t.part != (osc.Part{}) {
		return t.part, nil
	}
	answer := make([]byte, partSize)
	if err := m.inquire(t, kindPart, answer); err != nil {
		return osc.Part{}, err
	}
	t.part = partIn(answer)
	return t.part, nil
}

// inquire asks a question, and waits for the answer.
func (m *module) inquire(t *target, k kind, answer []byte) error {
	m.expect(t, datatype.Bytes(answer), nil)
	m.ask(t, k)
	return m.awaitAnswers(t)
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
	if m.onHost(a.Rank) {
		return m.Host.Start(a, done)
	}
	m.Engine.Lock()
	defer m.Engine.Unlock()
	t, k := m.target(a.Rank), kindUpdate
	if a.Result.Size() > 0 {
		k = kindFetch
	}
	// Only its owner knows a dynamic window. An access of several operations must pass or fail as one.
	if m.Dynamic && (a.Size > maxData || !a.Type.Dense() && a.Size > maxVectors) {
		if err := cmp.Or(m.sendPieces(t, kindCheck, &a, nil), m.flush(t, false)); err != nil {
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

func (m *module) issue(t *target, k kind, a *osc.Access, x *transfer) (err error) {
	var taken bool
	if a.Op.Atomic() {
		taken, err = m.viaAtomics(t, a, x)
	} else {
		taken, err = m.bypass(t, a, x)
	}
	if taken {
		a.NoteBypass()
	}
	if taken || err != nil {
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
	if m.inFlight < maxInFlight && m.failure == nil {
		return nil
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
	message := m.add(t, h, int(data.Size()))
	for i, s := range vectors {
		s.put(message[headerSize+i*vectorSize:])
	}
	data.Pack(message[h.length():], 0)
	t.unanswered++
	m.markBusy(t)
	if a.Op.Atomic() && t.atomics.permit != permitUnasked {
		t.atomics.permit = permitEnded // or else a later atomic would overtake this operation
	}
	if k == kindFetch {
		m.expect(t, a.Result.Slice(start, size), x)
	}
	if t.unanswered >= maxUnanswered {
		m.ask(t, kindFlush)
	} else if k != kindUpdate || a.Passive || len(t.batch) >= batchSize/2 || len(m.busy) > maxBatches {
		m.sendBatch(t)
	}
	return nil
}

// ask sends an operation that touches no memory: a flush, a marker, a lock or a question, say.
func (m *module) ask(t *target, k kind) {
	if k == kindFlush || k == kindUnlock {
		m.expect(t, datatype.Buffer{}, nil)
	}
	m.add(t, header{kind: k, connected: t.peer.Connected()}, 0)
	m.sendBatch(t)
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
	m.markBusy(a.target)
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
func (m *module) Flush(rank int, local bool) (err error) {
	m.syncHost()
	m.Engine.Lock()
	if rank == osc.All {
		err = m.flushAll(local)
	} else {
		err = m.flush(m.target(rank), local)
	}
	if m.copied {
		m.copied = false
		m.Engine.Poll()
		m.Engine.UnlockAfterMiss()
	} else {
		m.Engine.Unlock()
	}
	return err
}

func (m *module) flush(t *target, local bool) error {
	if t.unanswered > 0 && !local {
		m.ask(t, kindFlush)
	}
	err := m.awaitAnswers(t)
	if t.refused && err == nil {
		t.refused, err = false, t.refusal()
	}
	return err
}

// awaitAnswers does not wait for those that other threads ask for meanwhile.
func (m *module) awaitAnswers(t *target) error {
	if len(t.expected) == 0 && m.failure == nil {
		return nil
	}
	goal := t.answered + int64(len(t.expected))
	return m.await(func() bool { return t.answered >= goal })
}

func (m *module) flushAll(local bool) (err error) {
	var few [maxMarkers]*target
	busy := append(few[:0], m.busy...) // other threads change the list while this one waits
	for _, t := range busy {
		if t.unanswered > 0 && !local {
			m.ask(t, kindFlush)
		}
	}
	for _, t := range busy {
		err = cmp.Or(err, m.flush(t, true))
	}
	m.busy = slices.DeleteFunc(m.busy, func(t *target) bool {
		t.busy = t.unanswered+len(t.expected) > 0 || t.refused
		return !t.busy
	})
	return cmp.Or(err, m.failure)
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
	m.syncHost()
	m.Engine.Lock()
	defer m.Engine.Unlock()
	t := m.target(rank)
	// An operation follows the earlier ones, but would overtake a transfer.
	if err := m.await(func() bool { return t.transfers == 0 }); err != nil {
		return err
	}
	m.ask(t, kindUnlock)
	return nil
}
