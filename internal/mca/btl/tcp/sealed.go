package tcp

import (
	"net"

	"github.com/covey-mpi/covey/internal/base/seal"
)

// Between hosts the frames travel in the records of package seal. A short frame is one record. A long
// one has a record for its prefix and several for its payload, so that the payload is sealed straight
// from the sender's memory and opened straight into the receiver's.

// batchSize is how much of a payload is sealed before it is written. The receiver opens one batch
// while the sender seals the next. A sealed batch fits the 64 KiB that the kernel passes to a device at once.
const batchSize = 63 << 10

// keys are a connection's, or zero if it is not sealed.
type keys struct {
	sealer *seal.Sealer
	opener *seal.Opener
}

// wantsSealing returns this side's vote on a connection. One vote is enough.
func (m *module) wantsSealing(conn net.Conn) uint8 {
	if m.env.Params.Bool(encrypt) && (m.sealLoopback || !overLoopback(conn)) {
		return 1
	}
	return 0
}

func overLoopback(conn net.Conn) bool { return conn.RemoteAddr().(*net.TCPAddr).IP.IsLoopback() }

// agree returns the keys for a handshake in which the other side has proved its offer.
func (m *module) agree(own seal.Key, theirs seal.Share, h hello, answer offer, listener net.Addr) (k keys, err error) {
	if h.Offer.Seal == 0 && answer.Seal == 0 {
		return keys{}, nil
	}
	secret := m.proof("keys", h, answer, listener) // unlike the other proofs, it is never sent
	k.sealer, k.opener, err = own.Agree(theirs, secret[:])
	return k, err
}

// writeSealed is write for a sealed connection. It seals what the kernel does not take into unsent.
func (s *stream) writeSealed(first, second []byte) bool {
	m := s.module
	records := s.sealer.Append(m.records[:0], first)
	for len(records) > 0 || len(second) > 0 {
		batch := min(len(second), batchSize)
		records, second = s.sealer.Append(records, second[:batch]), second[batch:]
		n, err := send(s.fd, records, nil)
		if err != nil {
			s.fail("writing to its connection: %w", err)
			return false
		}
		if left := records[n:]; len(left) > 0 {
			room := m.pool.Get(len(left) + seal.Size(len(second)))
			s.unsent, s.sent = s.sealer.Append(append(room[:0], left...), second), 0
			s.postpone()
			break
		}
		records = records[:0]
	}
	m.Taken++
	return true
}

// readSealed is read for a sealed connection.
func (s *stream) readSealed() bool {
	m := s.module
	rest := s.part[s.partFilled:]
	n, err := receive(s.fd, rest, m.arrivals)
	if err != nil {
		s.fail("reading from its connection: %w", err)
		return true
	}
	direct := min(n, len(rest))
	s.fillPart(direct)
	s.unseal(m.arrivals[:n-direct])
	return n > 0
}

// unseal cuts data into the parts of records, and keeps the last if it has not all arrived.
func (s *stream) unseal(data []byte) {
	for len(data) > 0 && s.fd >= 0 {
		size := s.opener.Next()
		if size > len(data) {
			s.part = s.module.pool.Get(size)
			s.fillPart(copy(s.part, data))
			return
		}
		s.open(data[:size])
		data = data[size:]
	}
}

// fillPart counts n more bytes of the part that is kept, and opens it when it is whole.
func (s *stream) fillPart(n int) {
	s.partFilled += n
	if s.part == nil || s.partFilled < len(s.part) {
		return
	}
	part := s.part
	s.part, s.partFilled = nil, 0
	s.open(part)
	s.module.pool.Put(part)
}

func (s *stream) open(part []byte) {
	rest := s.payload[s.filled:]
	plain, direct, err := s.opener.Open(part, rest)
	switch {
	case err != nil:
		// The peer sees only the end of the connection, and may end the job before this rank's next poll.
		s.module.warn("ending the connection with %v: %v", s.peer, err)
		s.fail("%w", err)
	case direct:
		s.fill(len(plain))
	default:
		n := copy(rest, plain)
		s.fill(n)
		s.parse(plain[n:])
	}
}
