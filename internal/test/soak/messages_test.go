package soak

import (
	"sync"

	"github.com/covey-mpi/covey/mpi"
)

const maxMessages = 16

// message describes what this rank sends to dest and receives from source.
type message struct {
	dest, source, tag, item, size int
	unique                        bool // no other message has its tag
}

func (r *round) messages() { r.exchange(true) }

// sharedMessages uses the communicator of all threads, where only tags keep them apart.
func (r *round) sharedMessages() {
	r.Comm = r.world
	r.exchange(false)
}

// exchange sends and receives a list of messages, each in its own way. All ranks go down the list
// in order, and blocking sends have a goroutine of their own, so it cannot deadlock.
func (r *round) exchange(private bool) {
	list := make([]message, 1+r.IntN(maxMessages))
	for i := range list {
		m := message{item: i, size: r.length(longest), unique: r.IntN(2) == 0, tag: r.number % (1 << 24) * 2 * maxMessages}
		if m.dest, m.source = r.ring(); m.unique {
			m.tag += 1 + i
		}
		list[i] = m
	}
	var sender sync.WaitGroup
	var later []func()
	if way := r.whim.IntN(3); r.whim.IntN(2) == 0 {
		sender.Go(func() { r.sendAll(list, way) })
	} else {
		for _, m := range list {
			later = append(later, r.start(m))
		}
	}
	for _, m := range list {
		later = append(later, r.receive(m, private))
	}
	r.whim.Shuffle(len(later), func(i, j int) { later[i], later[j] = later[j], later[i] })
	for _, finish := range later {
		finish()
	}
	sender.Wait()
}

// A buffer is wiped as soon as it is the program's again, which shows a send that ended too early.
func (r *round) sendAll(list []message, way int) {
	sends := []func(*mpi.Comm, []byte, int, int) error{mpi.Send[byte], mpi.Ssend[byte], mpi.Bsend[byte]}
	for i, m := range list {
		out := r.mine(m.item, m.size)
		check(sends[(way+i)%len(sends)](r.Comm, out, m.dest, m.tag))
		clear(out)
	}
}

func (r *round) isend(out []byte, dest, tag int) mpi.Request {
	if r.whim.IntN(3) == 0 {
		return must(mpi.Issend(r.Comm, out, dest, tag))
	}
	return must(mpi.Isend(r.Comm, out, dest, tag))
}

// start and receive return what is left to do.
func (r *round) start(m message) func() {
	out := r.mine(m.item, m.size)
	request := r.isend(out, m.dest, m.tag)
	return func() {
		r.finish(request)
		clear(out)
	}
}

func (r *round) receive(m message, private bool) func() {
	source, tag, in := m.source, m.tag, space(m.size+r.whim.IntN(2)*100)
	if r.whim.IntN(3) == 0 && m.unique {
		source = mpi.AnySource
	} else if r.whim.IntN(3) == 0 && private {
		tag = mpi.AnyTag
	}
	verify := func(got mpi.Status) {
		r.require(got == mpi.Status{Source: m.source, Tag: m.tag, Count: m.size}, "%+v came for %+v", got, m)
	}
	var request mpi.Request
	switch r.whim.IntN(8) {
	case 0:
		verify(must(r.Probe(source, tag)))
		fallthrough
	case 1, 2:
		verify(must(mpi.Recv(r.Comm, in, source, tag)))
		r.expect(in, r.data(m.source, m.item, m.size))
		return func() {}
	case 3:
		request = must(mpi.Imrecv(must(r.Mprobe(source, tag)), in))
	case 4:
		var claimed *mpi.Message
		for polls := 0; claimed == nil; polls++ {
			idle(polls)
			claimed = must(r.Improbe(source, tag))
		}
		verify(claimed.Status)
		request = must(mpi.Imrecv(claimed, in))
	default:
		request = must(mpi.Irecv(r.Comm, in, source, tag))
	}
	return func() {
		verify(r.finish(request))
		r.expect(in, r.data(m.source, m.item, m.size))
	}
}

// funnel has one rank take whatever comes, from all the others.
func (r *round) funnel() {
	root, count, size := r.IntN(r.Size()), r.IntN(30), r.length(20<<10)
	for i := 0; i < count && r.Rank() != root; i++ {
		check(mpi.Send(r.Comm, r.data(r.Rank(), i, size), root, i))
	}
	next := make([]int, r.Size())
	for i := 0; i < count*(r.Size()-1) && r.Rank() == root; i++ {
		in := space(size)
		got := must(mpi.Recv(r.Comm, in, mpi.AnySource, mpi.AnyTag))
		r.require(got.Tag == next[got.Source], "%+v is out of order", got)
		r.expect(in, r.data(got.Source, got.Tag, size))
		next[got.Source]++
	}
	check(r.Barrier()) // or a later round's message could match
}

// burst sends more than a queue holds.
func (r *round) burst() {
	dest, source := r.ring()
	size, requests := r.length(2<<10), make([]mpi.Request, r.IntN(600))
	for i := range requests {
		requests[i] = must(mpi.Isend(r.Comm, r.data(r.Rank(), i, size), dest, 0))
	}
	r.pause()
	for i := range requests {
		in := space(size)
		must(mpi.Recv(r.Comm, in, source, 0))
		r.expect(in, r.data(source, i, size))
	}
	check(mpi.WaitAll(requests...))
}

// cancel races the cancelling of a send, and of its receive, with their match.
func (r *round) cancel() {
	dest, source := r.ring()
	size := r.length(longest)
	in, sent, coming := space(size), []bool{false}, []bool{false}
	receive := must(mpi.Irecv(r.Comm, in, source, 0))
	if r.whim.IntN(2) == 0 {
		check(receive.Cancel())
	}
	send := r.isend(r.data(r.Rank(), 0, size), dest, 0)
	check(send.Cancel())
	sent[0] = !r.finish(send).Cancelled
	must(mpi.Sendrecv(r.Comm, sent, dest, 1, coming, source, 1))
	if !coming[0] {
		check(receive.Cancel())
		r.require(r.finish(receive).Cancelled, "a cancelled send was received")
		size = 0
	} else if r.finish(receive).Cancelled {
		must(mpi.Recv(r.Comm, in, source, 0))
	}
	r.expect(in, r.data(source, 0, size))
	check(r.Barrier()) // or a later round's message could match
}

func (r *round) persistent() {
	dest, source := r.ring()
	size := r.length(longest)
	out, in := make([]byte, size), space(size)
	send, receive := must(mpi.SendInit(r.Comm, out, dest, 0)), must(mpi.RecvInit(r.Comm, in, source, 0))
	for i := range 1 + r.IntN(4) {
		copy(out, r.data(r.Rank(), i, size))
		check(mpi.WaitAll(must(send.Start()), must(receive.Start())))
		r.expect(in, r.data(source, i, size))
	}
}

func (r *round) partitioned() {
	dest, source := r.ring()
	outParts, inParts := 1+r.IntN(6), 1+r.IntN(6)
	size := outParts * inParts * (1 + r.length(20<<10))
	out, in := make([]byte, size), space(size)
	send, receive := must(mpi.PsendInit(r.Comm, out, outParts, dest, 0)), must(mpi.PrecvInit(r.Comm, in, inParts, source, 0))
	for i := range 1 + r.IntN(3) {
		sending, receiving := must(send.Start()), must(receive.Start())
		var fillers sync.WaitGroup
		for part := range outParts {
			fillers.Go(func() {
				from, to := part*size/outParts, (part+1)*size/outParts
				copy(out[from:to], r.data(r.Rank(), i, size)[from:])
				check(send.Ready(part))
			})
		}
		if n := size / inParts; must(receive.Arrived(0)) {
			r.expect(in[:n:n], r.data(source, i, n))
		}
		r.finish(receiving)
		r.finish(sending)
		fillers.Wait()
		r.expect(in, r.data(source, i, size))
	}
	check(send.Free())
	check(receive.Free())
}

// strided sends the rows of a matrix with gaps, and receives them in blocks of another length.
func (r *round) strided() {
	dest, source := r.ring()
	a, b, gap := 1+r.length(600), 1+r.length(600), 1+r.IntN(40)
	in, want := space(b*(a+gap)), space(b*(a+gap))
	out := must(mpi.Strided(r.data(r.Rank(), 0, a*(b+gap)), a, b, b+gap))
	must(out.Sendrecv(r.Comm, dest, 0, must(mpi.Strided(in, b, a, a+gap)), source, 0))
	theirs := r.data(source, 0, a*(b+gap))
	for i := range a * b {
		want[i/a*(a+gap)+i%a] = theirs[i/b*(b+gap)+i%b]
	}
	r.expect(in, want)
}
