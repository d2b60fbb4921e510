// Package socket is a btl over Unix sockets that have no file. Goroutines read and write them, and
// wake the rank.
package socket

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/binary"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/covey-mpi/covey/mpi/mca"
	"github.com/covey-mpi/covey/mpi/mca/btl"
)

func init() {
	btl.Register(btl.Component{
		Info: mca.Info{Name: "socket", Priority: 50, Params: []mca.Param{
			{Name: "queue", Type: mca.Size, Default: "16", Min: 1, Max: 1024, Help: "How many packets may wait to be written to one peer."},
		}},
		Open: open,
	})
}

const maxPacket = 16 << 10

type module struct {
	env      mca.Env
	listener net.Listener
	peers    map[int]chan []byte // the packets to write to each
	inbox    chan btl.Event
	wake     func()
	unsent   atomic.Int64 // packets that Send has taken and the kernel has not
	written  atomic.Bool  // one has gone since the last Arm, so there may be room

	ctx     context.Context // it ends at Close
	stop    func()
	running sync.WaitGroup
}

func open(env mca.Env, wake func()) (btl.Module, error) {
	listener, err := net.Listen("unixpacket", "@covey-example-"+rand.Text())
	if err != nil {
		return nil, err
	}
	m := &module{env: env, listener: listener, peers: map[int]chan []byte{}, inbox: make(chan btl.Event, 64), wake: wake}
	m.ctx, m.stop = context.WithCancel(context.Background())
	m.running.Go(m.accept)
	return m, nil
}

func (m *module) Properties() btl.Properties {
	return btl.Properties{Address: []byte(m.listener.Addr().String()), MaxPacket: maxPacket}
}

func (m *module) accept() {
	for {
		conn, err := m.listener.Accept()
		if err != nil {
			return
		}
		m.serve(conn, func() { m.read(conn) })
	}
}

// serve runs f, and closes the connection when that returns or the module closes.
func (m *module) serve(conn net.Conn, f func()) {
	context.AfterFunc(m.ctx, func() { conn.Close() })
	m.running.Go(func() {
		defer conn.Close()
		f()
	})
}

// read believes a connection that starts with the job's key and a rank, since any user could have made it.
func (m *module) read(conn net.Conn) {
	buffer, key := make([]byte, maxPacket), m.env.Key[:]
	n, _ := conn.Read(buffer)
	if n != len(key)+4 || subtle.ConstantTimeCompare(buffer[:len(key)], key) == 0 {
		return
	}
	rank := int(binary.LittleEndian.Uint32(buffer[len(key):]))
	for {
		n, err := conn.Read(buffer)
		if err != nil {
			return
		}
		m.report(btl.Event{Rank: rank, Packet: slices.Clone(buffer[:n])})
	}
}

func (m *module) report(e btl.Event) {
	select {
	case m.inbox <- e:
		m.wake()
	case <-m.ctx.Done():
	}
}

func (m *module) Connect(rank int, address []byte) error {
	conn, err := net.Dial("unixpacket", string(address))
	if err != nil {
		return fmt.Errorf("it is not on this host: %w", err)
	}
	queue := make(chan []byte, m.env.Params["queue"].Number)
	m.peers[rank] = queue
	m.serve(conn, func() { m.write(rank, conn, queue) })
	return nil
}

// write goes on after a failure, so that the queue drains.
func (m *module) write(rank int, conn net.Conn, queue chan []byte) {
	_, err := conn.Write(binary.LittleEndian.AppendUint32(m.env.Key[:], uint32(m.env.Rank)))
	for {
		select {
		case packet := <-queue:
			if err == nil {
				_, err = conn.Write(packet)
			}
			if err != nil {
				m.report(btl.Event{Rank: rank, Err: err})
			}
			m.unsent.Add(-1)
			m.written.Store(true)
			m.wake()
		case <-m.ctx.Done():
			return
		}
	}
}

func (m *module) Send(rank int, header, payload []byte) bool {
	queue := m.peers[rank]
	if len(queue) == cap(queue) {
		return false
	}
	m.unsent.Add(1)
	queue <- slices.Concat(header, payload)
	return true
}

func (m *module) Poll(events []btl.Event) int {
	n := min(len(events), len(m.inbox))
	for i := range n {
		events[i] = <-m.inbox
	}
	return n
}

func (m *module) Arm() bool     { return !m.written.Swap(false) && len(m.inbox) == 0 }
func (m *module) Drained() bool { return m.unsent.Load() == 0 }

// Drop has nothing to do, since writes to a dead rank fail at once.
func (*module) Drop(int) {}

func (m *module) Close() {
	m.stop()
	m.listener.Close()
	m.running.Wait()
}
