//go:build verbs && cgo

package openib

import (
	"crypto/hmac"
	"errors"
	"time"

	"github.com/covey-mpi/covey/internal/mca/btl/openib/verbs"
)

const (
	udcmName = "udcm"

	datagrams    = 128 // in each direction
	datagramSize = 192

	firstResend = 50 * time.Millisecond
	lastResend  = time.Second
)

// udcm connects by unreliable datagrams, and so needs no IP address. Each side sends its state
// until it hears that the other is connected. Nobody leads, so two dials cannot cross, and a
// datagram that is lost, late or repeated does no harm.
type udcm struct {
	module *module
	port   *port
	queues *verbs.Queues
	socket *verbs.Pair
	outbox *verbs.Memory
	free   []int // parts of outbox
	stop   func()
	peers  map[remotePort]*handshake
}

// handshake is udcm's part of a connection.
type handshake struct {
	*connection
	path      *verbs.Path
	connected bool // this side's queue pair is
}

// state is a datagram. Its signature by the job's secret follows it.
type state struct {
	From, To       remotePort
	Address        verbs.Address
	Socket         uint32
	Pair, Sequence uint32
	Connected      bool
	Ready          bool // the speaker knows that both are, and wants no answer
}

type signedState struct {
	State state
	Proof [32]byte
}

func openUDCM(p *port) (manager, error) {
	m := p.module
	u := &udcm{module: m, port: p, peers: map[remotePort]*handshake{}}
	if err := u.open(); err != nil {
		u.close()
		return nil, m.explain(err, "so udcm is not used")
	}
	return u, nil
}

func (u *udcm) open() (err error) {
	m := u.module
	u.queues, err = u.port.NewQueues(datagrams, datagrams, datagramSize, datagrams)
	if err != nil {
		return err
	}
	u.socket, err = u.queues.NewDatagram(datagrams)
	if err != nil {
		return err
	}
	u.outbox, err = u.port.Allocate(datagrams * datagramSize)
	if err != nil {
		return err
	}
	for i := range datagrams {
		u.free = append(u.free, i)
	}
	u.stop, err = m.serve(u.queues.Descriptor(), u.drain)
	if err != nil {
		return err
	}
	u.port.address.Managers[udcmName] = encode(u.socket.Number)
	return nil
}

// dial never replaces a connection that has failed, since the peer's late datagrams would be about that one.
func (u *udcm) dial(to remotePort, theirs portAddress) error {
	var socket uint32
	if !decode(theirs.Managers[udcmName], &socket) {
		return errors.New("its address cannot be read")
	}
	if c := u.peers[to]; c != nil {
		return c.err
	}
	c, err := u.begin(to, theirs.Port, socket)
	if err == nil {
		u.announce(c)
	}
	return err
}

func (u *udcm) begin(to remotePort, address verbs.Address, socket uint32) (*handshake, error) {
	path, err := u.port.NewPath(address, socket)
	if err != nil {
		return nil, err
	}
	c := &handshake{path: path}
	c.connection, err = u.port.newConnection(to, udcmName)
	if err != nil {
		path.Close()
		return nil, err
	}
	u.peers[to] = c
	u.retransmit(c, firstResend)
	return c, nil
}

// retransmit ends soon after the search does, unless the peer has been heard and so may be waiting.
func (u *udcm) retransmit(c *handshake, delay time.Duration) {
	u.module.after(delay, func() {
		if !c.ready && c.err == nil && (c.connected || c.peer.searching() || delay < lastResend) {
			u.announce(c)
			u.retransmit(c, min(2*delay, lastResend))
		}
	})
}

func (u *udcm) sign(s state) [32]byte {
	return [32]byte(u.module.env.Job.Sign("udcm %x", encode(s)))
}

// announce sends this side's state. Without room it does nothing, as if the datagram were lost.
func (u *udcm) announce(c *handshake) {
	if len(u.free) == 0 || c.err != nil {
		return
	}
	s := state{
		From: u.port.name(), To: c.remote(), Address: u.port.Address, Socket: u.socket.Number,
		Pair: c.pair.Number, Sequence: c.pair.Sequence, Connected: c.connected, Ready: c.ready,
	}
	id := u.free[len(u.free)-1]
	buffer := u.outbox.Piece(id*datagramSize, datagramSize)
	n := copy(buffer.Bytes, encode(signedState{s, u.sign(s)}))
	if err := u.socket.SendTo(id, c.path, buffer.First(n)); err != nil {
		c.fail(err)
		return
	}
	u.free = u.free[:len(u.free)-1]
}

func (u *udcm) drain() {
	u.port.failAll(u.queues.Arm())
	var room [16]verbs.Completion
	for {
		batch, err := u.queues.Poll(room[:])
		u.port.failAll(err)
		if len(batch) == 0 {
			return
		}
		for i := range batch {
			u.complete(&batch[i])
		}
	}
}

func (u *udcm) complete(completion *verbs.Completion) {
	if !completion.Received() {
		u.free = append(u.free, completion.ID())
		return
	}
	var signed signedState
	if completion.Err() == nil && decode(u.queues.Packet(completion)[verbs.DatagramPrefix:], &signed) {
		if want := u.sign(signed.State); hmac.Equal(signed.Proof[:], want[:]) && signed.State.To == u.port.name() {
			u.hear(signed.State)
		}
	}
	u.port.failAll(u.queues.Repost(completion))
}

func (u *udcm) hear(s state) {
	c := u.peers[s.From]
	if c == nil {
		var err error
		c, err = u.begin(s.From, s.Address, s.Socket)
		if err != nil {
			return // the peer will ask again
		}
	}
	if !c.connected && c.err == nil {
		c.connected = true
		u.port.activate()
		c.fail(c.pair.Connect(s.Address, s.Pair, s.Sequence))
	}
	if s.Connected {
		c.establish()
	}
	if !s.Ready {
		u.announce(c)
	}
}

func (u *udcm) close() {
	if u.stop != nil {
		u.stop()
	}
	if u.socket != nil {
		u.socket.Close()
	}
	for _, c := range u.peers {
		c.path.Close()
	}
	if u.outbox != nil {
		u.outbox.Close()
	}
	if u.queues != nil {
		u.queues.Close()
	}
}
