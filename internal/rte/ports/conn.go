package ports

import (
	"cmp"
	"context"
	"crypto/hmac"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/covey-mpi/covey/internal/base/seal"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// secret is the random part of a port's name. Whoever knows it may connect.
type secret string

func (s secret) sign(format string, args ...any) []byte {
	return pmi.Job{Secret: []byte(s)}.Sign(format, args...)
}

func (s secret) socket() string { return fmt.Sprintf("port/%x", s.sign("socket")[:16]) }

// The roles in a handshake.
const (
	server = iota
	client
)

// handshake has each side send a fresh share, and then a proof that signs both and its own role. What
// follows holds the secrets of ranks, or a job's input and output, and so is sealed.
func (s secret) handshake(conn net.Conn, role int) (*Conn, error) {
	_ = conn.SetDeadline(time.Now().Add(handshakeTime)) // it fails only once closed
	defer func() { _ = conn.SetDeadline(time.Time{}) }()
	key, err := seal.NewKey()
	if err != nil {
		return nil, err
	}
	var shares [2]seal.Share
	shares[role] = key.Share
	if err := writeThenRead(conn, shares[role][:], shares[1-role][:]); err != nil {
		return nil, err
	}
	proof := make([]byte, 32)
	if err := writeThenRead(conn, s.sign("proof %d %x", role, shares), proof); err != nil {
		return nil, err
	}
	if !hmac.Equal(proof, s.sign("proof %d %x", 1-role, shares)) {
		return nil, errors.New("what answers there is not that port")
	}
	stream, err := key.NewStream(conn, shares[1-role], s.sign("keys"))
	if err != nil {
		return nil, err
	}
	return &Conn{stream, conn}, nil
}

// Seal returns a sealed stream over one whose other end calls Seal too. The two share no secret, so
// this keeps out those who listen, and not someone who stands between them from the start.
func Seal(raw io.ReadWriter) (io.ReadWriter, error) {
	key, err := seal.NewKey()
	if err != nil {
		return nil, err
	}
	theirs, err := Exchange(raw, key.Share[:])
	if err != nil {
		return nil, err
	}
	if len(theirs) != len(key.Share) {
		return nil, errOtherVersion
	}
	return key.NewStream(raw, seal.Share(theirs), nil)
}

var errOtherVersion = errors.New("the other end is not this version of Covey")

func writeThenRead(conn io.ReadWriter, out, in []byte) error {
	_, err := conn.Write(out)
	if err == nil {
		_, err = io.ReadFull(conn, in)
	}
	return err
}

// Conn is a connection through a port.
type Conn struct {
	*seal.Stream
	conn net.Conn
}

// Close hangs up.
func (c *Conn) Close() { c.conn.Close() }

// sendAccept tells a client that it has been accepted. One that has given up, or is stopped, does not answer.
func (c *Conn) sendAccept(ctx context.Context) error {
	ctx, stop := context.WithTimeout(ctx, handshakeTime)
	defer stop()
	defer context.AfterFunc(ctx, c.Close)()
	return writeThenRead(c, []byte{0}, []byte{0})
}

func (c *Conn) awaitAccept(ctx context.Context) error {
	stop := context.AfterFunc(ctx, c.Close)
	_, err := io.ReadFull(c, []byte{0})
	if !stop() {
		return context.Cause(ctx)
	}
	if err == nil {
		_, err = c.Write([]byte{0})
	}
	if err != nil {
		return ErrClosed
	}
	return nil
}

// frame comes before each message of an Exchange, little-endian.
type frame struct {
	Magic [4]byte
	Size  uint32
}

var magic = [4]byte{'c', 'v', 'y', 1}

// Exchange sends one message and receives one, and reads nothing beyond it.
func Exchange(stream io.ReadWriter, out []byte) ([]byte, error) {
	written := make(chan error, 1)
	go func() { // both sides write first, perhaps more than the stream holds
		head, _ := binary.Append(nil, binary.LittleEndian, frame{magic, uint32(len(out))})
		_, err := stream.Write(append(head, out...))
		written <- err
	}()
	var head frame
	if err := binary.Read(stream, binary.LittleEndian, &head); err != nil {
		return nil, err
	}
	if head.Magic != magic {
		return nil, errOtherVersion
	}
	in, err := io.ReadAll(io.LimitReader(stream, int64(head.Size)))
	if err != nil || int64(len(in)) < int64(head.Size) {
		return nil, cmp.Or(err, io.ErrUnexpectedEOF)
	}
	return in, <-written
}
