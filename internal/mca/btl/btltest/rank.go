package btltest

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/mca/bml"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/test/testenv"
)

// noise is where payloads come from. A packet's number is the offset of its payload.
var noise = func() []byte {
	b := make([]byte, 5<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}()

// rank is the least that can stand above a transport: it numbers what it sends, queues what is
// refused, and checks what arrives.
type rank struct {
	btl.NoDirect
	t      *testing.T
	proc   pmi.Proc
	engine *progress.Engine
	table  *bml.Table
	peers  map[pmi.Proc]*peer

	echo     bool // it answers each packet, from within Deliver
	sending  bool
	unseen   bool // something has happened since Poll last asked until
	arrivals int
	failures int
	scratch  []byte
	until    func() bool
	waiter   *progress.Waiter
}

type peer struct {
	*bml.Peer
	queue          []int // sizes
	sent, received uint64
	landing        []byte
}

// start opens the transport on n ranks.
func (s suite) start(t *testing.T, n int) []*rank {
	t.Helper()
	params, err := param.Load([]*param.Framework{param.Base, param.NewFramework(btl.Name, []*btl.Component{s.component})}, s.environ)
	must(t, err)
	store := pmi.NewStore(pmi.NewJob(n, s.waiting.Oversubscribed), nil)
	ranks := make([]*rank, n)
	for i := range ranks {
		client, err := store.Join(i)
		must(t, err)
		r := &rank{t: t, proc: client.Self(), peers: map[pmi.Proc]*peer{}}
		r.engine, err = progress.New(s.waiting)
		must(t, err)
		r.table = bml.New(bml.Config{Params: params, Engine: r.engine, PMI: client, Components: []*btl.Component{s.component}})
		r.engine.Lock()
		err = r.table.Open(r)
		r.engine.Unlock()
		if err != nil && s.mayDecline {
			r.engine.Close()
			t.Skip(err)
		}
		must(t, err)
		t.Cleanup(r.close)
		ranks[i] = r
	}
	return ranks
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r *rank) close() {
	if !r.table.IsOpen() {
		return
	}
	r.engine.Lock()
	r.table.Close()
	if n := r.engine.Sources(); n != 0 {
		r.t.Errorf("%d sources are enabled after Close", n)
	}
	r.engine.Unlock()
	r.engine.Close()
}

func (r *rank) peer(proc pmi.Proc) *peer {
	if r.peers[proc] == nil {
		r.peers[proc] = &peer{Peer: r.table.Peer(proc)}
	}
	return r.peers[proc]
}

func (r *rank) connectLocked(proc pmi.Proc) *peer {
	p := r.peer(proc)
	r.table.Connect(p.Peer)
	return p
}

// enqueue adds packets for run to send.
func (r *rank) enqueue(to *rank, sizes ...int) {
	r.engine.Lock()
	defer r.engine.Unlock()
	p := r.connectLocked(to.proc)
	p.queue = append(p.queue, sizes...)
}

// endpoint waits for the connection.
func (r *rank) endpoint(to *rank) (e btl.Endpoint) {
	r.enqueue(to)
	p := r.peers[to.proc]
	r.run(func() bool {
		if p.Err != nil {
			panic(p.Err)
		}
		e = p.Endpoint
		return p.Connected()
	})
	return e
}

// run waits, as a caller would, until the queues are empty and done is true.
func (r *rank) run(done func() bool) {
	r.engine.Lock()
	defer r.engine.Unlock()
	w := r.engine.NewWaiter(1)
	r.until, r.waiter = done, w
	source := r.engine.Enable(r)
	defer source.Release()
	// It panics, to show where every goroutine stands.
	hang := time.AfterFunc(testenv.Limit, func() { panic(r.t.Name() + " hangs") })
	defer hang.Stop()
	r.engine.Wait(w)
}

func (r *rank) receive(n int) { r.run(func() bool { return r.arrivals >= n }) }

func (r *rank) Poll() bool {
	worked, queued := false, 0
	for _, p := range r.peers {
		for len(p.queue) > 0 && r.send(p, p.queue[0]) {
			p.queue, worked = p.queue[1:], true
		}
		queued += len(p.queue)
	}
	r.unseen = false
	if r.waiter != nil && queued == 0 && r.until() {
		r.engine.Signal(r.waiter)
		r.waiter = nil
	}
	return worked
}

// Arm leaves all waking to the transport.
func (r *rank) Arm() bool { return !r.unseen }
func (r *rank) Disarm()   {}

func headerOf(number uint64, size int) btl.Header {
	return btl.Header{A: number, B: uint64(size), C: ^number}
}

func payloadOf(number uint64, size int) []byte { return noise[number%(1<<20):][:size] }

func (r *rank) send(p *peer, size int) (sent bool) {
	if !p.Connected() {
		return false
	}
	r.scratch = append(r.scratch[:0], payloadOf(p.sent, size)...)
	r.sending = true
	if p.sent%3 == 2 {
		sent = p.Endpoint.SendPacked(headerOf(p.sent, size), size, r)
	} else {
		sent = p.Endpoint.Send(headerOf(p.sent, size), r.scratch)
	}
	r.sending = false
	if sent {
		clear(r.scratch)
		p.sent++
	}
	return sent
}

func (r *rank) Pack(dst []byte) {
	if len(dst) != len(r.scratch) {
		r.t.Errorf("Pack was given %d bytes for a payload of %d", len(dst), len(r.scratch))
	}
	copy(dst, r.scratch)
}

func (r *rank) Landing(from pmi.Proc, h btl.Header, n int) []byte {
	if h.A%2 == 1 {
		return nil
	}
	p := r.peer(from)
	p.landing = make([]byte, n)
	return p.landing
}

func (r *rank) Deliver(from pmi.Proc, h btl.Header, payload []byte) {
	p := r.peer(from)
	switch {
	case r.t.Failed():
	case r.sending:
		r.t.Error("Deliver was called from within Send")
	case h != headerOf(p.received, len(payload)):
		r.t.Errorf("packet %d from %v has %d bytes and the header %v", p.received, from, len(payload), h)
	case !bytes.Equal(payload, payloadOf(p.received, len(payload))):
		r.t.Errorf("the %d bytes of packet %d from %v are wrong", len(payload), p.received, from)
	case len(p.landing) > 0 && &p.landing[0] != &payload[0]:
		r.t.Error("the payload is not where Landing put it")
	}
	p.received, p.landing = p.received+1, nil
	r.arrivals, r.unseen = r.arrivals+1, true
	if r.echo && (len(r.connectLocked(from).queue) > 0 || !r.send(p, len(payload))) {
		p.queue = append(p.queue, len(payload))
	}
}

func (r *rank) Failed(*bml.Peer)  { r.failures, r.unseen = r.failures+1, true }
func (r *rank) Watched(*bml.Peer) {}
func (r *rank) Forget(*bml.Peer)  {}
