package tcp

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/rte/pmi"
)

func (m *module) Poll() bool {
	worked := m.promoted != nil && readable(m.promoted.fd) && m.promoted.read()
	if m.watched > 0 {
		for _, event := range m.events[:readyNow(m.epoll, m.events[:])] {
			if s := m.streams[event.Fd]; event.Events != unix.EPOLLOUT && s.read() {
				worked = true
				m.promote(s)
			}
		}
	}
	if len(m.backlog) > 0 && m.flush() {
		worked = true
	}
	for len(m.broken) > 0 {
		s := m.broken[0]
		m.broken = m.broken[1:]
		m.env.Failed(s.peer, s.err)
		if m.env.OtherJobs {
			delete(m.byPeer, s.peer)
			m.vacant = append(m.vacant, s.number)
		}
		worked = true
	}
	return worked
}

// promote takes a stream that brought data twice running out of the epoll set. Watching it directly
// saves the sender's kernel a callback for each message.
func (m *module) promote(s *stream) {
	if m.last == s && s.fd >= 0 {
		m.demote()
		m.promoted = s
		s.watch(0)
	}
	m.last = s
}

// demote puts the promoted stream back in the epoll set.
func (m *module) demote() {
	if s := m.promoted; s != nil {
		m.promoted = nil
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
	m.demote()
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

func (m *module) Drop(peer pmi.Proc) {
	if s := m.byPeer[peer]; s != nil {
		for s.read() {
			continue
		}
		if s.stopDial != nil {
			s.stopDial()
		}
		s.fail("it has been lost")
	}
}
