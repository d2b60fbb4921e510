package pml_test

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/covey-mpi/covey/mpi"
)

// Here nothing keeps the ranks in step. On each of several communicators, each rank has two
// sending goroutines and a receiving one. Many outcomes are right, so the test checks MPI's
// rules afterwards: every message is received once or cancelled, and none overtakes another.
const (
	lanes        = 2
	senders      = 2
	streamLength = 120
)

// message is planned before the job starts. Its number is its index in the plan.
type message struct {
	envelope
	lane, sender, dest int
	number, size       int
	mayCancel, last    bool
	cancelled          atomic.Bool
	receive            int // the number of the receive that got it, from 1
	pattern            envelope
}

func planTraffic(random *rand.Rand, ranks int) (plan []*message) {
	for stream := range ranks * lanes * senders {
		for i := range streamLength + ranks {
			m := &message{
				envelope: envelope{stream / (lanes * senders), random.IntN(tags)},
				lane:     stream / senders % lanes, sender: stream % senders, dest: random.IntN(ranks),
				number: len(plan), size: max(4, randomSize(random)), mayCancel: random.IntN(8) == 0,
			}
			// A stream ends with a message to each rank, sent when the fate of the others is known.
			if i >= streamLength {
				m.dest, m.mayCancel, m.last = i-streamLength, false, true
			}
			plan = append(plan, m)
		}
	}
	return plan
}

func TestRandomTrafficKeepsOrder(t *testing.T) {
	eachSeed(t, 8, func(t *testing.T, s setup, seed uint64) {
		ranks := 2 + int(seed/4%3)
		plan := planTraffic(rand.New(rand.NewPCG(seed, 2)), ranks)
		s.run(t, ranks, func(world *mpi.Comm) {
			var threads sync.WaitGroup
			defer threads.Wait()
			for lane := range lanes {
				comm, id := must(world.Dup()), world.Rank()*lanes+lane
				for sender := range senders {
					stream := plan[(id*senders+sender)*(streamLength+ranks):][:streamLength+ranks]
					threads.Go(func() { sendStream(comm, stream, rand.New(rand.NewPCG(seed, uint64(stream[0].number)))) })
				}
				r := &receiver{comm: comm, lane: lane, plan: plan, random: rand.New(rand.NewPCG(^seed, uint64(id)))}
				threads.Go(r.run)
			}
		})
		checkOrder(t, plan)
	})
}

func checkOrder(t *testing.T, plan []*message) {
	for i, first := range plan {
		if first.cancelled.Load() == (first.receive != 0) {
			t.Fatalf("message %d went to receive %d, and cancelled is %v", i, first.receive, first.cancelled.Load())
		}
		for _, later := range plan[i+1:] {
			if later.source != first.source || later.lane != first.lane || later.sender != first.sender {
				break
			}
			if later.dest == first.dest && later.receive != 0 && later.receive < first.receive && later.pattern.covers(first.envelope) {
				t.Fatalf("message %d overtook message %d for a receive of %+v", later.number, i, later.pattern)
			}
		}
	}
}

func sendStream(comm *mpi.Comm, stream []*message, random *rand.Rand) {
	var pending []func()
	for _, m := range stream {
		for len(pending) > 0 && (m.last || random.IntN(3) == 0) {
			take(&pending, random.IntN(len(pending)))()
		}
		data := bytes.Clone(content(m.number, m.size))
		if !m.mayCancel && random.IntN(3) == 0 || m.last {
			send := []func(*mpi.Comm, []byte, int, int) error{mpi.Send[byte], mpi.Ssend[byte], mpi.Bsend[byte]}
			check(send[random.IntN(len(send))](comm, data, m.dest, m.tag))
			clear(data)
			continue
		}
		start := []func(*mpi.Comm, []byte, int, int) (mpi.Request, error){mpi.Isend[byte], mpi.Issend[byte]}
		if m.size%block == 0 {
			start = append(start, isendStrided)
		}
		r := must(start[random.IntN(len(start))](comm, data, m.dest, m.tag))
		pending = append(pending, func() {
			if m.mayCancel {
				check(r.Cancel())
			}
			if random.IntN(8) == 0 {
				<-r.Done()
			}
			m.cancelled.Store(must(r.Wait()).Cancelled)
			clear(data)
		})
	}
}

// A strided buffer has a gap of one byte after each block.
const block = 4

func isendStrided(comm *mpi.Comm, data []byte, dest, tag int) (mpi.Request, error) {
	var spread []byte
	for piece := range slices.Chunk(data, block) {
		spread = append(append(spread, piece...), 0xff)
	}
	return must(mpi.Strided(spread, len(data)/block, block, block+1)).Isend(comm, dest, tag)
}

type receiver struct {
	comm   *mpi.Comm
	lane   int
	plan   []*message
	random *rand.Rand

	receives int
	pending  []receive
	requests []mpi.Request // of pending
	spare    [][]byte
}

type receive struct {
	pattern envelope
	number  int
	buf     []byte
	strided bool
}

var anything = envelope{mpi.AnySource, mpi.AnyTag}

func (r *receiver) run() {
	var inbound []*message
	for _, m := range r.plan {
		if m.dest == r.comm.Rank() && m.lane == r.lane {
			inbound = append(inbound, m)
		}
	}
	// While a message is certain to come, it is safe to wait. The doubtful ones are settled by then.
	for _, doubtful := range []bool{false, true} {
		for _, m := range inbound {
			for m.mayCancel == doubtful && m.receive == 0 && !m.cancelled.Load() {
				r.step()
			}
		}
	}
	for len(r.pending) > 0 {
		r.cancel(0)
	}
}

func (r *receiver) step() {
	pattern := randomPattern(r.random, r.comm.Size())
	switch action := r.random.IntN(8); {
	case action < 3 && len(r.pending) < 12:
		r.post(pattern)
	case action == 3 && len(r.pending) > 0:
		r.cancel(r.random.IntN(len(r.pending)))
	case action == 4:
		if claimed := must(r.comm.Improbe(pattern.source, pattern.tag)); claimed != nil {
			request := must(mpi.Imrecv(claimed, r.add(pattern)))
			r.requests = append(r.requests, request)
		}
	case action == 5:
		status, found, err := r.comm.Iprobe(pattern.source, pattern.tag)
		check(err)
		require(!found || pattern.covers(envelope{status.Source, status.Tag}), "a probe for %+v gave %+v", pattern, status)
	default:
		r.post(anything)
		i, status, err := mpi.WaitAny(r.requests...)
		check(err)
		r.finish(i, status)
	}
}

func (r *receiver) add(pattern envelope) []byte {
	if len(r.spare) == 0 {
		r.spare = append(r.spare, make([]byte, longest/block*(block+1)))
	}
	r.receives++
	r.pending = append(r.pending, receive{pattern: pattern, number: r.receives, buf: take(&r.spare, 0)})
	return r.pending[len(r.pending)-1].buf
}

func (r *receiver) post(pattern envelope) {
	buf := r.add(pattern)
	if r.random.IntN(6) > 0 {
		r.requests = append(r.requests, must(mpi.Irecv(r.comm, buf, pattern.source, pattern.tag)))
		return
	}
	r.pending[len(r.pending)-1].strided = true
	r.requests = append(r.requests, must(must(mpi.Strided(buf, longest/block, block, block+1)).Irecv(r.comm, pattern.source, pattern.tag)))
}

func (r *receiver) cancel(i int) {
	check(r.requests[i].Cancel())
	r.finish(i, must(r.requests[i].Wait()))
}

func (r *receiver) finish(i int, status mpi.Status) {
	take(&r.requests, i)
	done := take(&r.pending, i)
	r.spare = append(r.spare, done.buf)
	if status.Cancelled {
		return
	}
	for at := 0; done.strided && at < status.Count; at += block {
		copy(done.buf[at:][:block], done.buf[at/block*(block+1):])
	}
	m := r.plan[binary.LittleEndian.Uint32(done.buf)]
	require(m.lane == r.lane && m.dest == r.comm.Rank() && done.pattern.covers(m.envelope), "%+v got message %d", done.pattern, m.number)
	require(m.receive == 0, "message %d arrived twice", m.number)
	require(status == mpi.Status{Source: m.source, Tag: m.tag, Count: m.size}, "message %d has the status %+v", m.number, status)
	require(bytes.Equal(done.buf[:m.size], content(m.number, m.size)), "the %d bytes of message %d are wrong", m.size, m.number)
	m.receive, m.pattern = done.number, done.pattern
}
