package sm

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"time"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/shm"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// greeting is what each side of a link sends, with its segment and its doorbell.
type greeting struct {
	Magic uint32
	From  pmi.Proc
	Slot  uint32 // the number by which the other side is to sign its cells
}

// socketName cannot be guessed before the rank listens, so no stranger can take it first.
func socketName(env *btl.Env, p pmi.Proc) string {
	return fmt.Sprintf("sm/%x", env.Sign(p, "sm %d %d", p.Job, p.Rank)[:16])
}

// Reach links to a peer, unless the peer has linked first.
func (m *module) Reach(peer pmi.Proc) (btl.Endpoint, error) {
	if job := m.env.PMI.Job(); peer.Job == job.ID && job.HostOf(int(peer.Rank)) != job.HostOf(int(m.env.PMI.Self().Rank)) {
		return nil, errors.New("it is on another host")
	}
	if m.linked(peer) == nil {
		conn, err := m.dial(peer)
		if err != nil {
			return nil, err
		}
		conn.Close()
	}
	e := m.linked(peer)
	if m.env.Params.Text(singleCopy) == "cma" && e.pid != 0 {
		return reading{e}, nil
	}
	return e, nil
}

// dial links to a peer, and returns the socket that it used.
func (m *module) dial(peer pmi.Proc) (shm.Conn, error) {
	conn, err := shm.Dial(socketName(&m.env, peer))
	if errors.Is(err, unix.ECONNREFUSED) {
		return conn, errors.New("it is not listening on this host")
	}
	if err != nil {
		return conn, err
	}
	// The peer may write at once, but this rank polls only after it has recorded the link.
	if err = m.greet(conn, peer); err == nil {
		_, err = m.accept(conn)
	}
	if err != nil {
		conn.Close()
	}
	return conn, err
}

func (m *module) linked(peer pmi.Proc) *endpoint {
	m.mu.Lock()
	defer m.mu.Unlock()
	if slot, ok := m.slots[peer]; ok {
		return m.links[slot]
	}
	return nil
}

// serve answers peers in the background, so that their sends do not wait for this rank to call MPI.
func serve(env *btl.Env, listener shm.Listener, answer func(shm.Conn)) {
	for {
		conn, err := listener.Next()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			// Out of descriptors. Closing makes the waiting peers fail rather than hang.
			fmt.Fprintf(env.Params.Log, "covey: %v can accept no more peers on this host: %v\n", env.PMI.Self(), err)
			listener.Close()
			return
		}
		go answer(conn)
	}
}

// answer records the link before it replies, so a slot is known by the time its cells arrive.
// On failure it hangs up, and the peer reports that.
func (m *module) answer(conn shm.Conn) {
	defer conn.Close()
	if conn.SetDeadline(time.Now().Add(time.Minute)) != nil {
		return
	}
	if e, err := m.accept(conn); err == nil {
		_ = m.greet(conn, e.peer)
	}
}

func (m *module) greet(conn shm.Conn, peer pmi.Proc) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	slot, err := m.slotFor(peer)
	if err != nil {
		return err
	}
	message, err := binary.Append(nil, binary.NativeEndian, greeting{magic, m.env.PMI.Self(), slot})
	if err != nil {
		return err
	}
	return conn.SendDescriptors(message, m.memory, int(m.env.Engine.Doorbell()))
}

// slotFor returns the peer's slot, the same one when two ranks link to each other at once.
func (m *module) slotFor(peer pmi.Proc) (uint32, error) {
	if m.closed {
		return 0, net.ErrClosed
	}
	if slot, ok := m.slots[peer]; ok {
		return slot, nil
	}
	if len(m.links) == maxSlots {
		return 0, fmt.Errorf("a rank can have at most %d peers on its host", maxSlots)
	}
	m.slots[peer] = uint32(len(m.links))
	m.links = append(m.links, nil)
	return m.slots[peer], nil
}

// accept reads the peer's greeting and records the link.
func (m *module) accept(conn shm.Conn) (*endpoint, error) {
	e, err := readGreeting(conn)
	if err != nil {
		return nil, err
	}
	return m.record(e)
}

func readGreeting(conn shm.Conn) (*endpoint, error) {
	var hello greeting
	message := make([]byte, binary.Size(hello))
	fds, err := conn.ReceiveDescriptors(message, 2)
	if err != nil {
		return nil, fmt.Errorf("reading its greeting: %w", err)
	}
	defer unix.Close(fds[0])
	e := &endpoint{pid: conn.PID, doorbell: shm.Doorbell(fds[1])}
	if _, err = binary.Decode(message, binary.NativeEndian, &hello); err != nil || hello.Magic != magic {
		e.doorbell.Close()
		return nil, errors.New("it has another byte order or another version of the shared-memory layout")
	}
	if e.target, err = mapSegment(fds[0]); err != nil {
		e.doorbell.Close()
		return nil, err
	}
	e.peer, e.slot, e.queue = hello.From, hello.Slot, e.target.queue(0)
	return e, nil
}

// record takes over e, and returns the first link to its peer.
func (m *module) record(e *endpoint) (*endpoint, error) {
	e.module, e.untilBusy = m, m.env.Params.Int(ringThreshold)
	m.mu.Lock()
	defer m.mu.Unlock()
	slot, err := m.slotFor(e.peer)
	if err != nil {
		e.close()
		return nil, err
	}
	if m.links[slot] != nil {
		e.close()
	} else {
		m.links[slot] = e
	}
	return m.links[slot], nil
}
