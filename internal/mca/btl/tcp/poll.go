package tcp

import (
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/mca/btl"
)

func (m *module) Poll() bool {
	worked := m.hot != nil && readable(m.hot.fd) && m.hot.read()
	if m.watched > 0 {
		for _, event := range m.events[:readyNow(m.epoll, m.events[:])] {
			if s := m.streams[event.Fd]; event.Events != unix.EPOLLOUT && s.read() {
				worked = true
				m.heat(s)
			}
		}
	}
	if len(m.backlog) > 0 && m.flush() {
		worked = true
	}
	for len(m.broken) > 0 {
		s := m.broken[0]
		m.broken = m.broken[1:]
		m.env.Receiver.Failed(s.peer, s.err)
		if m.env.Guests != btl.Process {
			delete(m.byPeer, s.peer)
			m.vacant = append(m.vacant, s.number)
		}
		worked = true
	}
	return worked
}

// heat takes a stream that brought data twice running out of the epoll set. Watching it directly
// saves the sender's kernel a callback for each message.
func (m *module) heat(s *stream) {
	if m.last == s && s.fd >= 0 {
		m.cool()
		m.hot = s
		s.watch(0)
	}
	m.last = s
}

func (m *module) cool() {
	if s := m.hot; s != nil {
		m.hot = nil
		s.watch(unix.EPOLLIN)
	}
}

func (m *module) flush() (worked bool) {
	m.backlog = slices.DeleteFunc(m.backlog, func(s *stream) bool {
		if s.flush() {
			worked = true
		}
		if s.backlogged() {
			return false
		}
		if s.events != 0 {
			s.watch(unix.EPOLLIN)
		}
		m.drained = true
		return true
	})
	if len(m.backlog) == 0 {
		m.need.Release()
	}
	return worked
}

func (m *module) Arm() bool {
	m.cool()
	for _, s := range m.backlog {
		s.watch(unix.EPOLLIN | unix.EPOLLOUT)
	}
	// A stream that drained after it refused a packet has no event to come.
	drained := m.drained
	m.drained = false
	return len(m.broken) == 0 && !drained
}

func (m *module) Disarm() {
	for _, s := range m.backlog {
		if s.events != 0 {
			s.watch(unix.EPOLLIN)
		}
	}
}

// fail closes a stream, and has the next poll report why.
func (m *module) fail(s *stream, format string, args ...any) {
	if s.err != nil {
		return
	}
	s.err = fmt.Errorf(format, args...)
	s.close()
	m.broken = append(m.broken, s)
	m.activate()
}
