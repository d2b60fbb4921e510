package sm

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/descriptor"
	"github.com/covey-mpi/covey/internal/base/shm"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// Two processes link by sending each other a greeting over a local socket, the dialler first. Each
// side's goroutine waits for the other's greeting without the engine's lock, and for any time, since
// the other may be stopped. If both dial at once, the first greeting to arrive at each makes its link.
//
// A rank gives a peer its endpoint and its number before it greets it, so packets can be delivered
// even if they overtake the peer's greeting. Only sending needs the link.

// greeting is what each side sends, with the descriptors of its segment and its doorbell.
type greeting struct {
	Magic  uint32
	From   pmi.Proc
	Writer uint32 // the number that the other side is to put in its cells
}

// link is what a peer's greeting brings.
type link struct {
	target   segment
	writer   uint32 // this rank's number in the target
	pid      int    // 0 if the peer is in another PID namespace
	doorbell shm.Doorbell
	waker    *shm.WakerName // if set, it has taken the place of the doorbell
}

func (l *link) close() {
	l.target.unmap()
	if l.waker == nil {
		l.doorbell.Close()
	}
}

// retryDelay is the wait for room in a listener's backlog, or for more descriptors in flight.
const retryDelay = time.Millisecond

// socketName cannot be guessed before the rank listens, so no stranger can take it first.
func socketName(env *btl.Env, p pmi.Proc) string {
	return fmt.Sprintf("sm/%x", env.Sign(p, "sm %d %d", p.Job, p.Rank)[:16])
}

// Address is empty, since the ranks of a job can work out each other's socket names.
func (*module) Address() string { return "" }

func (m *module) Reach(peer pmi.Proc, _ string) (btl.Endpoint, error) {
	if job := &m.env.Job; job.HostOf(int(peer.Rank)) != job.HostOf(int(m.env.Self.Rank)) {
		return btl.Endpoint{}, errors.New("it is on another host")
	}
	return m.reach(peer, socketName(&m.env, peer))
}

// reach dials a peer at a socket, unless that has been done or the peer has linked first.
func (m *module) reach(peer pmi.Proc, socket string) (btl.Endpoint, error) {
	switch e := m.byPeer[peer]; {
	case e != nil && e.linked():
		return e.describe(), nil
	case e != nil: // a greeting is on its way
		return btl.Endpoint{}, btl.ErrPending
	case m.dialling >= m.maxDialling:
		m.undialled = append(m.undialled, peer)
		return btl.Endpoint{}, btl.ErrPending
	}
	conn, err := shm.TryDial(socket)
	switch {
	case errors.Is(err, unix.EAGAIN):
		time.AfterFunc(retryDelay, func() { m.withLock(func() { m.env.Ready(peer) }) })
		return btl.Endpoint{}, btl.ErrPending
	case errors.Is(err, unix.ECONNREFUSED):
		return btl.Endpoint{}, fmt.Errorf("it is not listening on this host: %w", unix.ECONNREFUSED)
	case err != nil:
		return btl.Endpoint{}, err
	}
	e, err := m.endpointFor(peer)
	if err != nil {
		conn.Close()
		return btl.Endpoint{}, err
	}
	m.dialling++
	go m.call(conn, e)
	return btl.Endpoint{}, btl.ErrPending
}

// endpointFor returns the peer's endpoint, which may be new and have no link yet.
func (m *module) endpointFor(peer pmi.Proc) (*endpoint, error) {
	if e := m.byPeer[peer]; e != nil {
		return e, nil
	}
	if len(m.endpoints) == maxWriters {
		return nil, fmt.Errorf("a rank can have at most %d peers on its host", maxWriters)
	}
	e := &endpoint{module: m, peer: peer, number: uint32(len(m.endpoints)), untilBusy: m.busyAfter}
	m.byPeer[peer], m.endpoints = e, append(m.endpoints, e)
	return e, nil
}

// attach takes over a link, and keeps it unless e has one.
func (e *endpoint) attach(l link) {
	if e.linked() {
		l.close()
		return
	}
	e.link, e.queue = l, l.target.queue(0)
	e.dropDoorbell()
	if e.missedWake {
		e.wake()
	}
	e.module.env.Ready(e.peer)
}

// The functions below run on goroutines, without the engine's lock.

// withLock runs f under the engine's lock unless the module has closed, and reports whether it did.
func (m *module) withLock(f func()) bool {
	m.env.Engine.Lock()
	defer m.env.Engine.Unlock()
	if m.alive.Err() != nil {
		return false
	}
	f()
	return true
}

// call is the dialler's side of the exchange.
func (m *module) call(conn shm.Conn, e *endpoint) {
	defer m.withLock(m.dialEnded)
	defer conn.Close()
	defer context.AfterFunc(m.alive, func() { conn.Close() })()
	var l link
	first, second := func() error { return m.greet(conn, e) }, func() error { return awaitWelcome(conn) }
	if m.hostRanks > m.maxDialling {
		first, second = second, first
	}
	err := first()
	if err == nil {
		err = second()
	}
	if err == nil {
		_, l, err = readGreeting(conn)
	}
	if hungUp(err) {
		err = errors.New("it hung up: it has ended, or has too many open files (ulimit -n)")
	}
	if err != nil {
		m.withLock(func() {
			if !e.linked() {
				m.env.Failed(e.peer, err)
			}
		})
		return
	}
	if !m.withLock(func() { e.attach(l) }) {
		l.close()
	}
	m.watch(conn, e.peer)
}

func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, unix.ECONNRESET) || errors.Is(err, unix.EPIPE)
}

// serve answers peers, so that their sends do not wait for this rank to call MPI. moduleFor is called
// with the engine's lock, and returns the module that serves a peer.
func serve(alive context.Context, env *btl.Env, listener shm.Listener, moduleFor func(pmi.Proc) (*module, error)) {
	defer listener.Close() // after an error too, so that diallers fail rather than hang
	warn := func(err error) {
		if err != nil && alive.Err() == nil && !hungUp(err) && !errors.Is(err, net.ErrClosed) {
			fmt.Fprintf(env.Params.Log, "covey: %v cannot accept a peer on this host: %v\n", env.Self, err)
		}
	}
	for answering := make(chan struct{}, maxGreetings()); ; {
		answering <- struct{}{}
		endTurn := sync.OnceFunc(func() { <-answering })
		conn, err := listener.Next()
		if err != nil {
			warn(err)
			return
		}
		if env.OtherJobs { // the socket stays open for as long as the link
			endTurn()
		}
		go func() {
			defer endTurn()
			defer conn.Close() // after an error, the dialler takes this for its own failure
			defer context.AfterFunc(alive, func() { conn.Close() })()
			warn(answer(alive, env, conn, moduleFor))
		}()
	}
}

// answer is the listener's side of the exchange.
func answer(alive context.Context, env *btl.Env, conn shm.Conn, moduleFor func(pmi.Proc) (*module, error)) error {
	_, _ = conn.Write([]byte{0}) // see awaitWelcome; a dialler that has gone may still have left its greeting
	peer, l, unusable := readGreeting(conn)
	if unusable != nil && !descriptor.Exhausted(unusable) { // after that error, the peer is still known
		return unusable
	}
	admit := func() (*endpoint, error) {
		env.Engine.Lock()
		defer env.Engine.Unlock()
		if err := alive.Err(); err != nil {
			return nil, err
		}
		m, err := moduleFor(peer)
		if err != nil {
			env.Failed(peer, err)
			return nil, err
		}
		e, err := m.endpointFor(peer)
		err = cmp.Or(unusable, err)
		if err == nil {
			e.attach(l)
		} else if e == nil || !e.linked() {
			m.env.Failed(peer, err) // or a receive from it would wait for ever
		}
		return e, err
	}
	e, err := admit()
	if err != nil {
		if unusable == nil {
			l.close()
		}
		return err
	}
	err = e.module.greet(conn, e)
	if err != nil {
		conn.Close()
	}
	e.module.watch(conn, peer)
	return err
}

// greet sends this rank's greeting. The first message on a socket always has room, but the kernel
// limits how many descriptors a user has in flight.
func (m *module) greet(conn shm.Conn, e *endpoint) error {
	message, _ := binary.Append(nil, binary.NativeEndian, greeting{magic, m.env.Self, e.number}) // its size is fixed
	for {
		err := net.ErrClosed
		m.withLock(func() { err = conn.SendDescriptors(message, m.memory, int(m.env.Engine.Doorbell())) })
		if !errors.Is(err, unix.ETOOMANYREFS) {
			return err
		}
		time.Sleep(retryDelay)
	}
}

func readGreeting(conn shm.Conn) (pmi.Proc, link, error) {
	var hello greeting
	message := make([]byte, binary.Size(hello))
	fds, err := conn.ReceiveDescriptors(message, 2)
	_, malformed := binary.Decode(message, binary.NativeEndian, &hello)
	if err != nil {
		return hello.From, link{}, fmt.Errorf("reading its greeting: %w", err)
	}
	defer unix.Close(fds[0])
	l := link{pid: conn.PID, doorbell: shm.Doorbell(fds[1])}
	if malformed != nil || hello.Magic != magic {
		err = errors.New("it has another byte order or another version of the shared-memory layout")
	} else {
		l.writer = hello.Writer
		l.target, err = mapSegment(fds[0])
	}
	if err != nil {
		l.doorbell.Close()
	}
	return hello.From, l, err
}

// watch keeps the socket to a process of another job open, and reports when that process hangs up.
func (m *module) watch(conn shm.Conn, peer pmi.Proc) {
	if m.env.OtherJobs {
		defer context.AfterFunc(m.alive, func() { conn.Close() })()
		_, _ = io.Copy(io.Discard, conn) // nothing comes but the end
		m.withLock(func() { m.env.Failed(peer, errors.New("its process has ended")) })
	}
}
