//go:build !linux || portable

// Package local is the transport of the portable build, between the ranks of one host. It needs nothing but
// package net: each rank dials a local socket of each peer that it sends to, and goroutines read and write.
// Only the user's own processes can reach such a socket, so nobody is authenticated.
package local

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/base/shm"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

const (
	maxFragment = 64 << 10
	queued      = 64 // packets that may wait for a socket, or for a poll

	// A frame is the three words of a header, the length of the payload, and the payload.
	prefixSize = 4 * 8
)

// Component describes the transport.
var Component = &btl.Component{Component: param.Component{Name: "local"}, Range: btl.Host, Exclusivity: 50, Open: open}

// module is guarded by the engine's lock. Its goroutines use only the channels, and the fields that never change.
type module struct {
	btl.Tally
	env       btl.Env
	doorbell  shm.Doorbell
	listener  shm.Listener
	alive     context.Context
	stop      context.CancelFunc
	inbox     chan arrival
	unwritten atomic.Int64 // packets that have been taken, and are not in a socket yet
	senders   map[pmi.Proc]*sender
	source    progress.Token
}

// arrival is a packet, or else the news that a peer cannot be written to.
type arrival struct {
	peer  pmi.Proc
	frame []byte
	err   error
}

func socketName(env *btl.Env, p pmi.Proc) string {
	return fmt.Sprintf("local/%x", env.Sign(p, "local %d %d", p.Job, p.Rank))
}

func open(env btl.Env) (btl.Module, error) {
	listener, err := shm.Listen(socketName(&env, env.Self))
	if err != nil {
		return nil, err
	}
	m := &module{env: env, doorbell: env.Engine.Doorbell(), listener: listener, inbox: make(chan arrival, queued), senders: map[pmi.Proc]*sender{}}
	m.alive, m.stop = context.WithCancel(context.Background())
	m.source = env.Engine.Enable(m)
	go func() {
		defer listener.Close() // after an error too, so that callers fail and do not hang
		for conn, err := listener.Next(); err == nil; conn, err = listener.Next() {
			go m.read(conn)
		}
	}()
	return m, nil
}

func (*module) Address() string { return "" }
func (m *module) Drained() bool { return m.unwritten.Load() == 0 }

func (*module) Drop(pmi.Proc) {}

func (m *module) Close() {
	m.source.Release()
	m.stop()
	m.listener.Close()
}

func (m *module) Reach(peer pmi.Proc, _ string) (btl.Endpoint, error) {
	if job := &m.env.Job; job.HostOf(int(peer.Rank)) != job.HostOf(int(m.env.Self.Rank)) {
		return btl.Endpoint{}, errors.New("it is on another host")
	}
	s := m.senders[peer]
	if s == nil {
		s = &sender{m, make(chan []byte, queued)}
		m.senders[peer] = s
		go func() {
			if err := s.write(peer); err != nil {
				m.arrive(arrival{peer: peer, err: err})
				s.discard()
			}
		}()
	}
	return btl.Endpoint{Sender: s, Limits: btl.Limits{Eager: maxFragment, MinFragment: maxFragment, MaxFragment: maxFragment}}, nil
}

// read returns when either rank has ended. The launcher reports a peer's death.
func (m *module) read(conn shm.Conn) {
	defer conn.Close()
	defer context.AfterFunc(m.alive, func() { conn.Close() })()
	in := bufio.NewReader(conn)
	var peer pmi.Proc
	for err := binary.Read(in, binary.NativeEndian, &peer); err == nil; {
		var prefix []byte
		prefix, err = in.Peek(prefixSize)
		if err != nil {
			return
		}
		frame := make([]byte, prefixSize+min(word(prefix, 3), maxFragment))
		_, err = io.ReadFull(in, frame)
		if err == nil {
			m.arrive(arrival{peer: peer, frame: frame})
		}
	}
}

func word(frame []byte, i int) uint64 { return binary.NativeEndian.Uint64(frame[8*i:]) }

func (m *module) arrive(a arrival) {
	select {
	case m.inbox <- a:
		m.doorbell.Ring()
	case <-m.alive.Done():
	}
}

func (m *module) Poll() bool {
	n := len(m.inbox)
	for range n {
		if a := <-m.inbox; a.err != nil {
			m.env.Failed(a.peer, a.err)
		} else {
			m.Delivered++
			m.env.Receiver.Deliver(a.peer, btl.Header{A: word(a.frame, 0), B: word(a.frame, 1), C: word(a.frame, 2)}, a.frame[prefixSize:])
		}
	}
	return n > 0
}

func (m *module) Arm() bool { return len(m.inbox) == 0 }
func (*module) Disarm()     {}

// sender is the way to one peer.
type sender struct {
	*module
	outbox chan []byte
}

type copier []byte

func (c copier) Pack(dst []byte) { copy(dst, c) }

func (s *sender) Send(h btl.Header, payload []byte) bool {
	return s.SendPacked(h, len(payload), copier(payload))
}

func (s *sender) SendPacked(h btl.Header, n int, p btl.Packer) bool {
	if len(s.outbox) == queued {
		return false
	}
	frame := make([]byte, prefixSize+n)
	for i, w := range [...]uint64{h.A, h.B, h.C, uint64(n)} {
		binary.NativeEndian.PutUint64(frame[8*i:], w)
	}
	p.Pack(frame[prefixSize:])
	s.Taken++
	s.unwritten.Add(1)
	s.outbox <- frame
	return true
}

// write returns nil once the module has closed.
func (s *sender) write(peer pmi.Proc) error {
	conn, err := shm.Dial(socketName(&s.env, peer))
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(s.alive, func() { conn.Close() })()
	for err = binary.Write(conn, binary.NativeEndian, s.env.Self); err == nil; {
		select {
		case frame := <-s.outbox:
			_, err = conn.Write(frame)
			s.written()
		case <-s.alive.Done():
			return nil
		}
	}
	return err
}

// written wakes a rank that waits for room, or for its packets to leave.
func (s *sender) written() {
	s.unwritten.Add(-1)
	if len(s.outbox) == 0 {
		s.doorbell.Ring()
	}
}

// discard drops what is sent to a peer that has gone.
func (s *sender) discard() {
	for {
		select {
		case <-s.outbox:
			s.written()
		case <-s.alive.Done():
			return
		}
	}
}
