package pt2pt

import (
	"cmp"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/fpenv"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/osc"
)

// These bound the memory of a window's messages, at both ends.
const (
	maxLoad       = 32 // sends and answers in flight, past which an access waits
	maxUnanswered = 64 // orders in a row to one target, after which one asks for an answer
)

// target is what an origin knows of a rank.
type target struct {
	rank       int
	unanswered int       // orders since the last whose answer vouches for them
	expected   []*answer // oldest first, from the oldest that has not come
	answered   int64     // how many came before those
	refused    bool      // an access was outside its memory, and no call has said so yet

	storer btl.Storer // nil if its memory is reached only by orders
	least  int        // bytes that the storer pays for
	key    *key       // nil until asked for
	moving int        // transfers of the storer's in flight
}

func (m *module) target(rank int) *target {
	if m.targets[rank] == nil {
		storer, least := m.storer(rank)
		m.targets[rank] = &target{rank: rank, storer: storer, least: least}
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
	if x.pending--; x.pending == 0 && x.done != nil {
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
	// Only its owner knows a dynamic window. An access of several orders must pass or fail as one.
	if m.Dynamic && (a.Size > maxData || !a.Type.Dense() && a.Size > maxStrips) {
		if err := cmp.Or(m.cut(t, kindCheck, &a, nil), m.flush(a.Rank, a.Rank+1, false)); err != nil {
			return err
		}
	}
	if done == nil {
		return m.carry(t, k, &a, nil)
	}
	x := &transfer{pending: 1}
	err := m.carry(t, k, &a, x)
	if err == nil {
		x.done = done
	}
	x.release(nil)
	return err
}

func (m *module) carry(t *target, k kind, a *osc.Access, x *transfer) error {
	if taken, err := m.direct(t, a, x); taken || err != nil {
		return err
	}
	return m.cut(t, k, a, x)
}

// cut sends an access as orders that each end with an element.
func (m *module) cut(t *target, k kind, a *osc.Access, x *transfer) error {
	var room [8]strip
	strips, unit := room[:0], a.Element.Size()
	start, at, end := int64(0), int64(0), min(maxData/unit*unit, a.Size) // in the packed stream
	for offset, size := range a.Type.Stretches(a.Count) {
		for size > 0 {
			n := min(size, end-at)
			strips = extend(strips, a.Offset+offset, n)
			offset, size, at = offset+n, size-n, at+n
			if len(strips) >= maxStrips {
				end = (at + unit - 1) / unit * unit
			}
			if at < end {
				continue
			}
			if err := m.order(t, k, a, strips, start, end-start, x); err != nil || end == a.Size {
				return err
			}
			strips, start, end = strips[:0], end, min(end+maxData/unit*unit, a.Size)
		}
	}
	return nil
}

func (m *module) awaitRoom() error {
	if m.load < maxLoad {
		return m.failure
	}
	return m.until(func() bool { return m.load <= maxLoad/2 })
}

// order sends the part of an access that has size bytes from start.
func (m *module) order(t *target, k kind, a *osc.Access, strips []strip, start, size int64, x *transfer) error {
	if err := m.awaitRoom(); err != nil {
		return err
	}
	h, data := header{kind: k, op: a.Op, strips: len(strips), size: int(size), rounding: fpenv.Current()}, a.Origin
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
	for i, s := range strips {
		s.put(message[headerSize+i*stripSize:])
	}
	data.Pack(message[h.length():], 0)
	if t.unanswered++; k == kindFetch {
		m.expect(t, a.Result.Slice(start, size), x)
	}
	m.send(message, t.rank, tagOrder)
	if t.unanswered >= maxUnanswered {
		m.ask(t, kindFlush)
	}
	return nil
}

// ask sends an order that is no access.
func (m *module) ask(t *target, k kind) {
	if k == kindFlush || k == kindUnlock {
		m.expect(t, datatype.Buffer{}, nil)
	}
	message := m.pool.Get(headerSize)
	header{kind: k}.put(message)
	m.send(message, t.rank, tagOrder)
}

// answer is the receive of one, or a transfer of the storer's.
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
	m.enlist(a)
	m.PML.Irecv(m.Comm, result, t.rank, tagAnswer).Then(a)
}

func (m *module) enlist(a *answer) {
	if a.transfer != nil {
		a.transfer.pending++
	}
	m.load++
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
	for a.came = true; len(t.expected) > 0 && t.expected[0].came; t.answered++ {
		t.expected[0], t.expected = nil, t.expected[1:]
	}
	m.load--
	m.settle(err)
}

func (m *module) Flush(first, end int, local bool) error {
	m.Engine.Lock()
	defer m.Engine.Unlock()
	return m.flush(first, end, local)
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
		err = cmp.Or(err, m.until(func() bool { return t.answered >= goal }))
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
	return m.until(func() bool { return g.came })
}

// grant is the receive of one.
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
	// An order follows the earlier ones, but would overtake a transfer.
	if err := m.until(func() bool { return t.moving == 0 }); err != nil {
		return err
	}
	m.ask(t, kindUnlock)
	return m.flush(rank, rank+1, false)
}
