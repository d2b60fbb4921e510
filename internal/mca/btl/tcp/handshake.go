package tcp

import (
	"cmp"
	"crypto/hmac"
	"encoding/binary"
	"errors"
	"io"
	"net"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/seal"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// A connection opens with a handshake, little-endian like all that follows:
//
//	dialler:  hello
//	listener: challenge
//	dialler:  its proof
//	listener: one byte, the verdict
//
// A proof signs the speaker's role, both processes, the offers so far and the listener's address with
// the job's secret. The address keeps whatever listens at a wrong one from passing the handshake along.
//
// The hello's proof lacks the listener's offer, so it could be a replay, and admits nobody. It tells a
// peer from a stranger at once. Strangers therefore hold nothing, and neither side of a handshake needs
// a time limit, which a process that is stopped in a debugger would overrun.
type hello struct {
	Magic    [8]byte
	From, To pmi.Proc
	Offer    offer
	Proof    [32]byte
}

type challenge struct {
	Magic [8]byte // magic, or dialAgain with the other fields blank
	Offer offer
	Proof [32]byte
}

// offer is what each side brings to a handshake.
type offer struct {
	Share seal.Share // it is random, and so also serves as a nonce
	Seal  uint8      // 1 if this side wants the connection sealed
}

var (
	magic = [8]byte{'c', 'o', 'v', 'e', 'y', 't', 0, 3}
	// dialAgain says that the hello came late, or that the two have another connection under way.
	dialAgain = [8]byte{'c', 'o', 'v', 'e', 'y', 't', 1, 3}
)

// The verdicts.
const (
	accepted     byte = 1
	noDescriptor byte = 2 // the listener has run out of descriptors
)

func (m *module) proof(role string, h hello, answer offer, listener net.Addr) [32]byte {
	return [32]byte(m.env.Sign(h.To, "tcp %s %d.%d %d.%d %x %x %v",
		role, h.From.Job, h.From.Rank, h.To.Job, h.To.Rank, h.Offer, answer, listener))
}

func (m *module) proves(proof [32]byte, role string, h hello, answer offer, listener net.Addr) bool {
	want := m.proof(role, h, answer, listener)
	return hmac.Equal(proof[:], want[:])
}

// ask writes one message and reads the answer. It reads even if the write fails, since the other
// side may have answered early and hung up.
func ask(conn io.ReadWriter, message, answer any) error {
	unwritten := binary.Write(conn, binary.LittleEndian, message)
	if err := binary.Read(conn, binary.LittleEndian, answer); err != nil {
		return cmp.Or(unwritten, err)
	}
	return nil
}

// withLock runs f under the engine's lock, unless the module has closed.
func (m *module) withLock(f func()) {
	m.env.Engine.Lock()
	defer m.env.Engine.Unlock()
	if m.alive.Err() == nil {
		f()
	}
}

// adopt moves conn's socket to a descriptor that Go's poller does not watch, and makes that the
// stream's. It sends the verdict first if this side listened, and it closes conn.
func (s *stream) adopt(conn net.Conn, k keys, listened bool) {
	defer conn.Close()
	raw, err := conn.(*net.TCPConn).SyscallConn()
	if err == nil {
		failed := raw.Control(func(fd uintptr) { s.fd, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
		err = errors.Join(err, failed)
	}
	verdict := accepted
	if err != nil {
		verdict = noDescriptor
		s.fail("keeping its connection: %w", err)
	}
	if listened {
		_, _ = conn.Write([]byte{verdict}) // if the peer has gone, the first read says so
	}
	if err == nil {
		s.keys = k
		if m := s.module; k.sealer != nil && m.records == nil {
			m.records, m.arrivals = make([]byte, 0, seal.Size(copyLimit)+seal.Size(batchSize)), make([]byte, 2*batchSize)
		}
		s.tune(conn)
		s.watch(unix.EPOLLIN)
		s.module.activate()
	}
}
