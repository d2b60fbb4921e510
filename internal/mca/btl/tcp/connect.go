package tcp

import (
	"crypto/hmac"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"time"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// A connection opens with a handshake, little-endian like all that follows:
//
//	dialler:  hello
//	listener: its own nonce, and its proof
//	dialler:  its proof
//	listener: one byte, keep or crossed
//
// A proof signs the speaker's role, the hello, the listener's nonce and its address with the job's
// secret. The address keeps whatever listens at a wrong one from passing the handshake along.
type hello struct {
	Magic    [8]byte
	From, To pmi.Proc
	Nonce    [16]byte
}

type challenge struct {
	Nonce [16]byte
	Proof [32]byte
}

var magic = [8]byte{'c', 'o', 'v', 'e', 'y', 't', 0, 1}

const (
	keep    = 1
	crossed = 2 // both ranks dialled, and the other connection stays

	handshakeTime = 30 * time.Second
)

func (m *module) proof(role string, h hello, nonce [16]byte, listener net.Addr) [32]byte {
	return [32]byte(m.env.Sign(h.To, "tcp %s %d.%d %d.%d %x %x %v",
		role, h.From.Job, h.From.Rank, h.To.Job, h.To.Rank, h.Nonce, nonce, listener))
}

func (m *module) proves(proof [32]byte, role string, h hello, nonce [16]byte, listener net.Addr) bool {
	want := m.proof(role, h, nonce, listener)
	return hmac.Equal(proof[:], want[:])
}

// ask writes one message and reads the answer.
func ask(conn io.ReadWriter, message, answer any) error {
	if err := binary.Write(conn, binary.LittleEndian, message); err != nil {
		return err
	}
	return binary.Read(conn, binary.LittleEndian, answer)
}

// locked runs f under the engine's lock, unless the module has closed.
func (m *module) locked(f func()) {
	m.env.Engine.Lock()
	defer m.env.Engine.Unlock()
	if m.alive.Err() == nil {
		f()
	}
}

// adopt gives s a descriptor of its own for conn, one that Go's poller does not watch.
func (m *module) adopt(s *stream, conn net.Conn) {
	raw, err := conn.(*net.TCPConn).SyscallConn()
	if err == nil {
		failed := raw.Control(func(fd uintptr) { s.fd, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
		err = errors.Join(err, failed)
	}
	if err != nil {
		m.fail(s, "keeping its connection: %w", err)
		return
	}
	s.tune(conn)
	s.watch(unix.EPOLLIN)
	m.activate()
}
