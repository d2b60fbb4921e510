package external

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	published "github.com/covey-mpi/covey/mpi/mca/btl"
)

// BTL adapts a transport, or says what is wrong with its description.
func BTL(c published.Component) (*btl.Component, error) {
	d, err := describe(btl.Name, c.Info, c.Open != nil)
	if err != nil {
		return nil, err
	}
	d.Check = func(r *param.Registry) error {
		module, err := c.Open(d.env(r, pmi.NewJob(1, false), 0), func() {})
		if err == nil {
			module.Close()
		}
		return err
	}
	open := func(env btl.Env) (btl.Module, error) {
		module, err := c.Open(d.env(env.Params, env.Job, int(env.Self.Rank)), env.Engine.Doorbell().Ring)
		if err != nil {
			return nil, err
		}
		t := &transport{env: env, module: module, properties: module.Properties(), lost: map[int]bool{}}
		if err := t.start(); err != nil {
			module.Close()
			return nil, err
		}
		return t, nil
	}
	return &btl.Component{Component: d.Component, Range: btl.Network, Priority: d.priority, Open: open}, nil
}

// Direct is a published module that direct calls can use (package goruntime). Those of package dlopen are.
type Direct interface {
	// AlwaysDrained reports whether a packet that has been taken never needs another poll.
	AlwaysDrained() bool
	// SendDirect is Send.
	SendDirect(rank int, header, payload []byte) bool
	// NextDirect returns the event that Poll would give first, with no packet if that is a loss. With
	// progress, it may poll the component for one.
	NextDirect(progress bool) (rank int, packet []byte, ok bool)
	// PopDirect takes away that event.
	PopDirect()
}

// A packet starts with a btl.Header, in the same byte order on every machine.
const headerSize = 24

var order = binary.LittleEndian

func headerOf(packet []byte) btl.Header {
	return btl.Header{A: order.Uint64(packet), B: order.Uint64(packet[8:]), C: order.Uint64(packet[16:])}
}

// maxEager is tcp's eager limit.
const maxEager = 64 << 10

// transport is a btl.Module. The engine's lock guards it.
type transport struct {
	btl.Tally
	env        btl.Env
	module     published.Module
	properties published.Properties
	lost       map[int]bool // the ranks whose loss has been reported
	anyLost    bool         // lost is not empty; a direct call cannot read a map
	header     [headerSize]byte
	packed     []byte // the payload of a SendPacked
	events     [16]published.Event
	source     progress.Token
	need       progress.Need // held while the module is not drained

	direct        Direct // the module, if direct calls can use it
	alwaysDrained bool
}

func (t *transport) start() error {
	p := &t.properties
	if err := checkAddress(p.Address); err != nil {
		return err
	}
	if p.MaxPacket < published.MinPacket {
		return fmt.Errorf("its packets have up to %d bytes, and must hold %d", p.MaxPacket, published.MinPacket)
	}
	if p.Descriptor > 0 {
		if err := t.watch(); err != nil {
			return fmt.Errorf("cannot wait for its descriptor: %w", err)
		}
	}
	t.direct, _ = t.module.(Direct)
	if t.direct != nil {
		t.alwaysDrained = t.direct.AlwaysDrained()
		t.source = t.env.Engine.Enable(directTransport{t})
	} else {
		t.source = t.env.Engine.Enable(t)
	}
	return nil
}

// Address starts with a sign, since an empty one would say that the rank has not opened the transport.
func (t *transport) Address() string {
	return "@" + base64.StdEncoding.EncodeToString(t.properties.Address)
}

func (t *transport) Reach(peer pmi.Proc, address string) (btl.Endpoint, error) {
	if peer == t.env.Self {
		return btl.Endpoint{}, errors.New("it is the rank itself")
	}
	if address == "" {
		return btl.Endpoint{}, btl.ErrNeedsAddress
	}
	decoded, err := base64.StdEncoding.DecodeString(address[1:])
	if err != nil {
		return btl.Endpoint{}, err
	}
	if err := t.module.Connect(int(peer.Rank), decoded); err != nil {
		return btl.Endpoint{}, err
	}
	s, size := &sender{t, int(peer.Rank)}, t.properties.MaxPacket-headerSize
	endpoint := btl.Endpoint{Sender: s, Limits: btl.Limits{Eager: min(size, maxEager), MinFragment: size, MaxFragment: size}}
	if t.direct != nil {
		endpoint.Direct = s
	}
	return endpoint, nil
}

func (t *transport) Drained() bool { return t.alwaysDrained || t.module.Drained() }

// Drop cannot tell whose packets have arrived, and live peers may go on sending, so it polls up to a limit.
func (t *transport) Drop(peer pmi.Proc) {
	if peer.Job != t.env.Self.Job {
		return
	}
	for polls := 0; polls < 1<<12 && t.Poll(); polls++ {
		continue
	}
	t.module.Drop(int(peer.Rank))
}

func (t *transport) Close() {
	t.source.Release()
	t.need.Release()
	if t.properties.Descriptor > 0 {
		t.unwatch()
	}
	t.module.Close()
}

func (t *transport) proc(rank int) pmi.Proc { return pmi.Proc{Job: t.env.Self.Job, Rank: uint32(rank)} }

func (t *transport) Poll() bool {
	n := t.module.Poll(t.events[:])
	for i := range n {
		t.deliver(&t.events[i])
	}
	if t.need.Held() && t.module.Drained() {
		t.need.Release()
		return true // a rank may be waiting for just this
	}
	return n > 0
}

func (t *transport) deliver(e *published.Event) {
	switch {
	case e.Rank < 0 || e.Rank >= t.env.Job.Size:
		panic(fmt.Sprintf("a btl has an event from rank %d, in a job of %d", e.Rank, t.env.Job.Size))
	case t.anyLost && t.lost[e.Rank]:
	case e.Err != nil:
		t.lose(e.Rank, e.Err)
	case len(e.Packet) < headerSize:
		t.lose(e.Rank, fmt.Errorf("the btl has delivered a packet of %d bytes, which nobody sent", len(e.Packet)))
	default:
		t.Delivered++
		t.env.Receiver.Deliver(t.proc(e.Rank), headerOf(e.Packet), e.Packet[headerSize:])
	}
}

func (t *transport) lose(rank int, err error) {
	t.lost[rank], t.anyLost = true, true
	t.env.Failed(t.proc(rank), err)
}

func (t *transport) Arm() bool { return t.module.Arm() && (!t.need.Held() || !t.module.Drained()) }
func (t *transport) Disarm()   {}

// directTransport is a progress.DirectSource.
type directTransport struct{ *transport }

func (t directTransport) PollDirect() (worked, left bool) {
	if t.anyLost {
		return false, true
	}
	for {
		rank, packet, ok := t.direct.NextDirect(!worked)
		if !ok {
			return worked, false
		}
		if len(packet) < headerSize || uint(rank) >= uint(t.env.Job.Size) ||
			!t.env.Receiver.DeliverDirect(t.proc(rank), headerOf(packet), packet[headerSize:], worked) {
			return worked, true
		}
		t.direct.PopDirect()
		t.Delivered++
		worked = true
	}
}

// sender is the way to one rank.
type sender struct {
	*transport
	rank int
}

func (t *transport) encode(h btl.Header) []byte {
	order.PutUint64(t.header[:], h.A)
	order.PutUint64(t.header[8:], h.B)
	order.PutUint64(t.header[16:], h.C)
	return t.header[:]
}

func (s *sender) Send(h btl.Header, payload []byte) bool {
	if s.anyLost && s.lost[s.rank] {
		return false
	}
	if !s.module.Send(s.rank, s.encode(h), payload) {
		s.env.Engine.Nudge() // a sleeper must arm the module again, to hear of room
		return false
	}
	s.Taken++
	if !s.need.Held() && !s.alwaysDrained && !s.module.Drained() {
		s.need = s.env.Engine.Need(false)
		s.env.Engine.Nudge()
	}
	return true
}

func (s *sender) SendPacked(h btl.Header, n int, p btl.Packer) bool {
	if len(s.packed) < n {
		s.packed = make([]byte, s.properties.MaxPacket)
	}
	p.Pack(s.packed[:n])
	return s.Send(h, s.packed[:n])
}

// SendDirect cannot claim progress, so it refuses a packet that might need a new claim.
func (s *sender) SendDirect(h btl.Header, payload []byte) bool {
	if s.anyLost || !s.alwaysDrained && !s.need.Held() || !s.direct.SendDirect(s.rank, s.encode(h), payload) {
		return false
	}
	s.Taken++
	return true
}

func (*sender) HasRoomDirect(int, int) bool { return false }
