package pml_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/covey-mpi/covey/mpi"
)

// model is MPI's matching as two lists. Every rank runs it from the same seed, and does its own
// part of each step for real. Rank 0 receives, and keeps the senders in step with it, so the
// model knows the one right outcome of every call.
type model struct {
	setup
	world, control *mpi.Comm
	random         *rand.Rand
	posted         []*modelReceive
	unexpected     []*modelMessage
	numbers        int
}

type modelMessage struct {
	envelope
	number, size int
	synchronous  bool
	data         []byte
	request      mpi.Request
}

type modelReceive struct {
	envelope
	buf     []byte
	request mpi.Request
}

func TestMatchingAgreesWithTwoLists(t *testing.T) {
	eachSeed(t, 4, func(t *testing.T, s setup, seed uint64) {
		s.run(t, 3, func(world *mpi.Comm) {
			m := &model{setup: s, world: world, control: must(world.Dup()), random: rand.New(rand.NewPCG(seed, 1))}
			steps := []func(){m.send, m.send, m.send, m.post, m.post, m.probe, m.claim, m.cancelSend, m.cancelReceive}
			for range 600 {
				steps[m.random.IntN(len(steps))]()
			}
			for len(m.posted) > 0 {
				m.cancelReceive()
			}
			for len(m.unexpected) > 0 {
				m.post()
			}
			for len(m.posted) > 0 {
				m.cancelReceive()
			}
		})
	})
}

// on runs f on one rank, after rank 0's earlier steps and before its later ones.
func (m *model) on(rank int, f func()) {
	if m.world.Rank() == 0 {
		check(mpi.Send(m.control, []byte{}, rank, 0))
	}
	if m.world.Rank() == rank {
		must(mpi.Recv(m.control, []byte{}, 0, 0))
		f()
		check(mpi.Send(m.control, []byte{}, 0, 1)) // it follows what f sent through the same transport
	}
	if m.world.Rank() == 0 {
		must(mpi.Recv(m.control, []byte{}, rank, 1))
	}
}

func (m *model) send() {
	m.numbers++
	message := &modelMessage{
		envelope: envelope{m.random.IntN(m.world.Size()), m.random.IntN(tags)},
		number:   m.numbers, size: randomSize(m.random), synchronous: m.random.IntN(3) == 0,
	}
	m.on(message.source, func() {
		start := mpi.Isend[byte]
		if message.synchronous {
			start = mpi.Issend[byte]
		}
		message.data = bytes.Clone(content(message.number, message.size))
		message.request = must(start(m.world, message.data, 0, message.tag))
	})
	i := slices.IndexFunc(m.posted, func(r *modelReceive) bool { return r.covers(message.envelope) })
	if i < 0 {
		m.unexpected = append(m.unexpected, message)
		return
	}
	m.complete(take(&m.posted, i), message)
}

func take[T any](list *[]T, i int) T {
	item := (*list)[i]
	*list = slices.Delete(*list, i, i+1)
	return item
}

// newPattern returns none that could take a waiting message from either host, since MPI allows both.
func (m *model) newPattern() envelope {
	for {
		e := randomPattern(m.random, m.world.Size())
		waits := func(host int) bool {
			return slices.ContainsFunc(m.unexpected, func(x *modelMessage) bool { return x.source%2 == host && e.covers(x.envelope) })
		}
		if !m.twoHosts || !waits(0) || !waits(1) {
			return e
		}
	}
}

func (m *model) newReceive() *modelReceive {
	size := longest
	if m.random.IntN(4) == 0 {
		size = randomSize(m.random)
	}
	r := &modelReceive{envelope: m.newPattern()}
	if m.world.Rank() == 0 {
		r.buf = make([]byte, size, size+8)
	}
	return r
}

func (m *model) find(e envelope) int {
	return slices.IndexFunc(m.unexpected, func(message *modelMessage) bool { return e.covers(message.envelope) })
}

func (m *model) post() {
	r := m.newReceive()
	m.on(0, func() { r.request = must(mpi.Irecv(m.world, r.buf, r.source, r.tag)) })
	if i := m.find(r.envelope); i >= 0 {
		m.complete(r, take(&m.unexpected, i))
	} else {
		m.posted = append(m.posted, r)
	}
}

func (m *model) complete(r *modelReceive, message *modelMessage) {
	m.on(0, func() {
		status, err := r.request.Wait()
		size := min(message.size, len(r.buf))
		if m.dropsExcess && (!m.twoHosts || message.source%2 == 1) && size < message.size {
			size = 0
		}
		require(status == mpi.Status{Source: message.source, Tag: message.tag, Count: size}, "%+v got %+v, not message %d", r.envelope, status, message.number)
		require(errors.Is(err, mpi.ErrTruncate) == (size < message.size), "%d bytes into %d gave %v", message.size, len(r.buf), err)
		require(bytes.Equal(r.buf[:size], content(message.number, size)), "%+v got other bytes than message %d", r.envelope, message.number)
		require(bytes.Equal(r.buf[size:size+8], make([]byte, 8)), "a receive wrote past its %d bytes", size)
	})
	m.on(message.source, func() { require(!must(message.request.Wait()).Cancelled, "a received message is cancelled") })
}

func (m *model) checkProbe(e envelope, status mpi.Status, found bool) {
	i := m.find(e)
	require(found == (i >= 0), "a probe for %+v says %v", e, found)
	if found {
		message := m.unexpected[i]
		require(status == mpi.Status{Source: message.source, Tag: message.tag, Count: message.size}, "a probe for %+v gave %+v", e, status)
	}
}

func (m *model) probe() {
	e := m.newPattern()
	m.on(0, func() {
		status, found, err := m.world.Iprobe(e.source, e.tag)
		check(err)
		m.checkProbe(e, status, found)
	})
}

func (m *model) claim() {
	r := m.newReceive()
	m.on(0, func() {
		message := must(m.world.Improbe(r.source, r.tag))
		if message == nil {
			m.checkProbe(r.envelope, mpi.Status{}, false)
			return
		}
		m.checkProbe(r.envelope, message.Status, true)
		r.request = must(mpi.Imrecv(message, r.buf))
	})
	if i := m.find(r.envelope); i >= 0 {
		m.complete(r, take(&m.unexpected, i))
	}
}

// cancelSend withdraws a synchronous send, which cannot have completed while it is unmatched.
func (m *model) cancelSend() {
	if len(m.unexpected) == 0 {
		return
	}
	if i := m.random.IntN(len(m.unexpected)); m.unexpected[i].synchronous {
		message := take(&m.unexpected, i)
		m.on(message.source, func() { mustCancel(message.request) })
	}
}

func (m *model) cancelReceive() {
	if len(m.posted) > 0 {
		r := take(&m.posted, m.random.IntN(len(m.posted)))
		m.on(0, func() { mustCancel(r.request) })
	}
}

func mustCancel(r mpi.Request) {
	_, done, err := r.Test()
	require(!done && err == nil, "an unmatched operation has completed, with error %v", err)
	check(r.Cancel())
	require(must(r.Wait()).Cancelled, "an unmatched operation was not cancelled")
}
