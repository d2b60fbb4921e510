//go:build verbs && cgo

package openib

import (
	"crypto/hmac"
	"time"

	"github.com/covey-mpi/covey/internal/mca/btl/openib/verbs"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

const (
	udcmKey = "udcm"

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
	queues *verbs.Queues
	socket *verbs.Pair
	outbox *verbs.Memory
	free   []int // parts of outbox
	stop   func()
	peers  map[pmi.Proc]*handshake
}

// handshake is udcm's part of a connection.
type handshake struct {
	*connection
	path      *verbs.Path
	connected bool // this side's queue pair is
}

// state is a datagram. Its signature by the job's secret follows it.
type state struct {
	From, To       pmi.Proc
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

func openUDCM(m *module) (manager, error) {
	u := &udcm{module: m, peers: map[pmi.Proc]*handshake{}}
	if err := u.open(); err != nil {
		u.close()
		return nil, m.explain(err, "so udcm is not used")
	}
	return u, nil
}

func (u *udcm) open() (err error) {
	m := u.module
	u.queues, err = m.port.NewQueues(datagrams, datagramSize, datagrams)
	if err != nil {
		return err
	}
	u.socket, err = u.queues.NewDatagram(datagrams)
	if err != nil {
		return err
	}
	u.outbox, err = m.port.Allocate(datagrams * datagramSize)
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
	m.address[udcmKey] = encode(u.socket.Number)
	return nil
}

func (u *udcm) dial(peer pmi.Proc, theirs portInfo, parts address) (bool, error) {
	var socket uint32
	if !decode(parts[udcmKey], &socket) {
		return false, nil
	}
	c, err := u.begin(peer, theirs.Address, socket)
	if err == nil {
		u.announce(c)
	}
	return true, err
}

func (u *udcm) begin(peer pmi.Proc, address verbs.Address, socket uint32) (*handshake, error) {
	path, err := u.module.port.NewPath(address, socket)
	if err != nil {
		return nil, err
	}
	c := &handshake{connection: u.module.newConnection(peer), path: path}
	u.peers[peer] = c
	u.retransmit(c, firstResend)
	return c, nil
}

func (u *udcm) retransmit(c *handshake, delay time.Duration) {
	u.module.after(delay, func() {
		if !c.ready && c.err == nil {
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
		From: u.module.env.Self, To: c.peer, Address: u.module.port.Address, Socket: u.socket.Number,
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
	u.module.failAll(u.queues.Arm())
	var room [16]verbs.Completion
	for {
		batch, err := u.queues.Poll(room[:])
		u.module.failAll(err)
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
		if want := u.sign(signed.State); hmac.Equal(signed.Proof[:], want[:]) && signed.State.To == u.module.env.Self {
			u.hear(signed.State)
		}
	}
	u.module.failAll(u.queues.Repost(completion))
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
