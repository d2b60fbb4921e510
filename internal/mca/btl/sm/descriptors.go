package sm

import (
	"io"

	"github.com/covey-mpi/covey/internal/base/descriptor"
	"github.com/covey-mpi/covey/internal/base/shm"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// A rank's descriptors do not grow with the ranks of its host. It keeps the doorbells of its first
// peers only, and wakes the others by datagram. It also links with only so many at a time.
const maxDoorbells = 32

// maxGreetings bounds the exchanges that a rank has dialled, and those that it answers. Each takes up to three descriptors.
func maxGreetings() int { return min(max(descriptor.Limit()/16, 4), 256) }

func (m *module) wakerName(p pmi.Proc) *shm.WakerName {
	return shm.NameWaker(socketName(&m.env, p) + "/wake")
}

// openWaker gives a waker to every rank of a host on which one may have too many peers.
func (m *module) openWaker() (err error) {
	if m.hostRanks <= maxDoorbells+1 {
		return nil
	}
	m.waker, err = shm.NewWaker(m.wakerName(m.env.Self))
	if err != nil {
		return err
	}
	return m.env.Engine.Watch(m.waker.Inbox)
}

// dropDoorbell closes that of a new link, if the rank has enough.
func (e *endpoint) dropDoorbell() {
	if e.module.waker != nil && e.number >= maxDoorbells {
		e.doorbell.Close()
		e.waker = e.module.wakerName(e.peer)
	}
}

// dialEnded lets peers that have waited for their turn be dialled.
func (m *module) dialEnded() {
	m.dialling--
	for len(m.undialled) > 0 && m.dialling < m.maxDialling {
		peer := m.undialled[0]
		m.undialled = m.undialled[1:]
		m.env.Ready(peer)
	}
}

// awaitWelcome reads the byte with which a listener says that it has taken a call. The kernel limits a user's
// descriptors in flight, so where calls can wait in a backlog a dialler sends its own only after that.
// Otherwise those in the backlog could keep the listener from sending its answers.
func awaitWelcome(conn shm.Conn) error {
	_, err := io.ReadFull(conn, make([]byte, 1))
	return err
}
