package tcp

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/descriptor"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

const (
	// A frame is the payload's length in 4 bytes, the header's three words, then the payload.
	prefixSize = 4 + 3*8
	// copyLimit is the longest frame that is cheaper to copy together than to write in two parts.
	copyLimit = 2 << 10
)

// stream is the connection to one peer. It goes through these states, and holds one socket in each:
//
//	dialling    stopDial != nil
//	accepting   none of the others; a goroutine is in answer
//	connected   fd >= 0
//	failed      err != nil, with no socket
//
// It starts as dialling or accepting, and goes from the first to the second if both ranks dial (see
// claim). Send refuses packets until it is connected, so all of them travel in order on one connection.
type stream struct {
	module   *module
	peer     pmi.Proc
	number   int
	fd       int
	events   uint32 // what epoll watches it for
	stopDial context.CancelFunc
	dialler  sync.WaitGroup // the goroutine that dials; waiting for it needs no lock
	err      error
	keys

	unsent []byte // the part of a frame that the kernel did not take; from the pool
	sent   int    // how much of unsent has gone since

	// A frame that has arrived in part.
	prefix  [prefixSize]byte
	have    int // bytes of prefix
	header  btl.Header
	payload []byte
	filled  int  // bytes of payload
	landing bool // payload is the receiver's memory, not the pool's

	// A part of a sealed record that has not all arrived; from the pool.
	part       []byte
	partFilled int
}

func (s *stream) close() {
	if s.fd >= 0 {
		s.watch(0)
		unix.Close(s.fd)
	}
	if s.module.promoted == s {
		s.module.promoted = nil
	}
	s.fd, s.unsent, s.payload, s.part = -1, nil, nil, nil
}

// fail closes the stream, and has the next poll report why.
func (s *stream) fail(format string, args ...any) {
	if s.err != nil {
		return
	}
	m := s.module
	s.err = descriptor.Explain(fmt.Errorf(format, args...))
	if descriptor.Exhausted(s.err) { // the peer may end the job before this rank's next poll
		m.warnExhausted.Do(func() { m.warn("cannot connect with %v: %v", s.peer, s.err) })
	}
	s.close()
	m.broken = append(m.broken, s)
	m.activate()
}

// tune sets the options of a connected socket.
func (s *stream) tune(conn net.Conn) {
	// The dialler's timeout would also end a connection whose receiver is stopped with a full buffer.
	_ = unix.SetsockoptInt(s.fd, unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, 0)
	// Loopback has no congestion, so the pacing of the system's algorithm only slows it. Any user may
	// choose reno, and a refusal only costs speed.
	if overLoopback(conn) {
		_ = unix.SetsockoptString(s.fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno")
	}
}

func (s *stream) backlogged() bool { return s.unsent != nil }

// watch sets what epoll reports for the stream. With no events it leaves the set.
func (s *stream) watch(events uint32) {
	if events == s.events || s.fd < 0 {
		return
	}
	m, op := s.module, unix.EPOLL_CTL_MOD
	switch {
	case s.events == 0:
		op = unix.EPOLL_CTL_ADD
		m.watched++
	case events == 0:
		op = unix.EPOLL_CTL_DEL
		m.watched--
	}
	s.events = events
	if err := unix.EpollCtl(m.epoll, op, s.fd, &unix.EpollEvent{Events: events, Fd: int32(s.number)}); err != nil {
		s.fail("epoll_ctl: %w", err)
	}
}

func (s *stream) limits() btl.Limits {
	params := s.module.env.Params
	fragment := params.Int(maxSendSize)
	return btl.Limits{Eager: min(params.Int(eagerLimit), fragment), MinFragment: fragment, MaxFragment: fragment}
}

func appendPrefix(frame []byte, h btl.Header, n int) []byte {
	frame = binary.LittleEndian.AppendUint32(frame, uint32(n))
	frame = binary.LittleEndian.AppendUint64(frame, h.A)
	frame = binary.LittleEndian.AppendUint64(frame, h.B)
	return binary.LittleEndian.AppendUint64(frame, h.C)
}

func (s *stream) Send(h btl.Header, payload []byte) bool {
	if s.fd < 0 || s.backlogged() {
		return false
	}
	frame := appendPrefix(s.module.frame[:0], h, len(payload))
	if len(frame)+len(payload) <= copyLimit {
		frame, payload = append(frame, payload...), nil
	}
	if s.sealer != nil {
		return s.writeSealed(frame, payload)
	}
	return s.write(frame, payload)
}

func (s *stream) SendPacked(h btl.Header, n int, p btl.Packer) bool {
	if s.fd < 0 || s.backlogged() {
		return false
	}
	payload := s.module.pool.Get(n)
	defer s.module.pool.Put(payload)
	p.Pack(payload)
	return s.Send(h, payload)
}

// write sends a frame in two parts, and keeps a copy of what the kernel does not take.
func (s *stream) write(first, second []byte) bool {
	m := s.module
	n, err := send(s.fd, first, second)
	if err != nil {
		s.fail("writing to its connection: %w", err)
		return false
	}
	m.Taken++
	if left := len(first) + len(second) - n; left > 0 {
		s.unsent, s.sent = m.pool.Get(left), 0
		copied := copy(s.unsent, first[min(n, len(first)):])
		copy(s.unsent[copied:], second[max(n-len(first), 0):])
		s.postpone()
	}
	return true
}

// postpone has the module's polls write the rest of a frame.
func (s *stream) postpone() {
	m := s.module
	m.backlog = append(m.backlog, s)
	if !m.need.Held() {
		m.need = m.env.Engine.Need(false)
	}
	m.env.Engine.Nudge()
}

func (s *stream) flush() bool {
	if s.fd < 0 || s.unsent == nil {
		return false
	}
	n, err := send(s.fd, s.unsent[s.sent:], nil)
	if err != nil {
		s.fail("writing to its connection: %w", err)
		return true
	}
	s.sent += n
	if s.sent == len(s.unsent) {
		s.module.pool.Put(s.unsent)
		s.unsent = nil
	}
	return n > 0
}

// read takes what has arrived, and reports whether there was anything.
func (s *stream) read() bool {
	if s.fd < 0 {
		return false
	}
	if s.opener != nil {
		return s.readSealed()
	}
	m := s.module
	rest, staging := s.payload[s.filled:], m.staging
	if len(rest) > len(staging) {
		staging = staging[:prefixSize] // a long frame is likely to follow, and should land directly too
	}
	n, err := receive(s.fd, rest, staging)
	if err != nil {
		s.fail("reading from its connection: %w", err)
		return true
	}
	direct := min(n, len(rest))
	s.fill(direct)
	s.parse(staging[:n-direct])
	return n > 0
}

// parse cuts data into frames. A delivery may send, and a send may break the stream.
func (s *stream) parse(data []byte) {
	m := s.module
	for len(data) > 0 && s.fd >= 0 {
		n := copy(s.prefix[s.have:], data)
		data, s.have = data[n:], s.have+n
		if s.have < prefixSize {
			return
		}
		s.have = 0
		word := binary.LittleEndian.Uint64
		s.header = btl.Header{A: word(s.prefix[4:]), B: word(s.prefix[12:]), C: word(s.prefix[20:])}
		switch size := binary.LittleEndian.Uint32(s.prefix[:]); {
		case size > maxFragment:
			s.fail("it sent a frame of %d bytes, over the limit of %d", size, maxFragment)
		case int(size) <= len(data):
			m.Delivered++
			m.env.Receiver.Deliver(s.peer, s.header, data[:size])
			data = data[size:]
		default:
			s.payload = m.env.Receiver.Landing(s.peer, s.header, int(size))
			s.landing = s.payload != nil
			if !s.landing {
				s.payload = m.pool.Get(int(size))
			}
			s.fill(copy(s.payload, data))
			return
		}
	}
}

// fill counts n more bytes of the partial frame, and delivers it when it is whole.
func (s *stream) fill(n int) {
	s.filled += n
	if s.payload == nil || s.filled < len(s.payload) {
		return
	}
	payload := s.payload
	s.payload, s.filled = nil, 0
	s.module.Delivered++
	s.module.env.Receiver.Deliver(s.peer, s.header, payload)
	if !s.landing {
		s.module.pool.Put(payload)
	}
}
