//go:build verbs && cgo

package openib

import (
	"crypto/hmac"
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/covey-mpi/covey/internal/mca/btl/openib/verbs"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

const rdmacmKey = "rdmacm"

// rdmacm connects through the kernel's connection manager, by IP address. The request and the
// answer each carry a greeting. If two requests cross, that of the lower rank stays.
type rdmacm struct {
	module   *module
	channel  *verbs.Channel
	listener verbs.ID
	address  netip.AddrPort
	stop     func()
	byID     map[verbs.ID]*connection
	dialling map[*connection]verbs.ID // those whose own request has had no answer
}

type rdmacmAddress struct {
	IP   [16]byte
	Port uint16
}

// greeting signs its role, both ranks and the speaker's queue pair with the job's secret.
type greeting struct {
	From  pmi.Proc
	Proof [32]byte
}

// The reasons for rejecting a request.
const (
	stranger = 1
	crossed  = 2
)

func openRDMACM(m *module) (manager, error) {
	channel, err := m.port.NewChannel()
	if err != nil {
		return nil, err
	}
	r := &rdmacm{module: m, channel: channel, byID: map[verbs.ID]*connection{}, dialling: map[*connection]verbs.ID{}}
	err = r.listen()
	if err != nil {
		channel.Close()
		return nil, err
	}
	r.stop, err = m.serve(channel.Descriptor(), r.drain)
	if err != nil {
		r.listener.Close()
		channel.Close()
		return nil, err
	}
	m.address[rdmacmKey] = encode(rdmacmAddress{r.address.Addr().As16(), r.address.Port()})
	return r, nil
}

// listen uses the address that a RoCE port's GID spells, or one of IP over InfiniBand.
func (r *rdmacm) listen() (err error) {
	if port := r.module.port; port.Ethernet {
		r.listener, r.address, err = r.channel.Listen(netip.AddrFrom16(port.GID).Unmap())
		return err
	}
	addresses, err := net.InterfaceAddrs()
	if err != nil {
		return err
	}
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil && prefix.Addr().IsGlobalUnicast() {
			r.listener, r.address, err = r.channel.Listen(prefix.Addr())
			if err == nil {
				return nil
			}
		}
	}
	return errors.New("the port has no IP address")
}

func (r *rdmacm) dial(peer pmi.Proc, _ portInfo, parts address) (bool, error) {
	var theirs rdmacmAddress
	if !decode(parts[rdmacmKey], &theirs) {
		return false, nil
	}
	id, err := r.channel.Resolve(r.address.Addr(), netip.AddrPortFrom(netip.AddrFrom16(theirs.IP).Unmap(), theirs.Port))
	if err != nil {
		return false, err
	}
	c := r.module.newConnection(peer)
	r.byID[id], r.dialling[c] = c, id
	return true, nil
}

func (r *rdmacm) proof(role string, from, to pmi.Proc, pair uint32) [32]byte {
	return [32]byte(r.module.env.Job.Sign("rdmacm %s %d.%d %d.%d %d", role, from.Job, from.Rank, to.Job, to.Rank, pair))
}

func (r *rdmacm) greet(role string, c *connection) []byte {
	self := r.module.env.Self
	return encode(greeting{self, r.proof(role, self, c.peer, c.pair.Number)})
}

// speaker returns the rank that an event proves itself to come from.
func (r *rdmacm) speaker(role string, e verbs.Event) (pmi.Proc, bool) {
	var g greeting
	whole := decode(e.Data, &g)
	want := r.proof(role, g.From, r.module.env.Self, e.Pair)
	return g.From, whole && hmac.Equal(g.Proof[:], want[:])
}

func (r *rdmacm) drain() {
	for e, ok := r.channel.Next(); ok; e, ok = r.channel.Next() {
		if e.Kind == verbs.Requested {
			r.answer(e)
		} else if c := r.byID[e.ID]; c != nil && c.err == nil {
			c.fail(r.advance(c, e))
		}
	}
}

func (r *rdmacm) advance(c *connection, e verbs.Event) error {
	switch e.Kind {
	case verbs.AddressResolved:
		return e.Route()
	case verbs.RouteResolved:
		return e.Connect(c.pair, r.greet("request", c))
	case verbs.Answered:
		if from, ok := r.speaker("answer", e); !ok || from != c.peer {
			return errors.New("what answered at its address is not of this job")
		}
		delete(r.dialling, c)
		if err := e.Establish(c.pair); err != nil {
			return err
		}
		c.establish()
	case verbs.Established:
		c.establish()
	case verbs.AddressChanged:
	default:
		if e.Kind != verbs.Rejected || len(e.Data) == 0 || e.Data[0] != crossed {
			return fmt.Errorf("rdmacm reports %v with status %d", e.Kind, e.Status)
		}
	}
	return nil
}

func (r *rdmacm) answer(e verbs.Event) {
	m := r.module
	peer, ok := r.speaker("request", e)
	if !ok {
		e.Reject(stranger)
		return
	}
	c := m.byPeer[peer]
	switch own, dialling := r.dialling[c]; {
	case c == nil:
		c = m.newConnection(peer)
	case dialling && peer.Rank < m.env.Self.Rank:
		// The peer's kernel would take an answer from the queue pair in our request for a stale one.
		own.Close()
		delete(r.byID, own)
		delete(r.dialling, c)
		c.renew()
	default:
		e.Reject(crossed)
		return
	}
	r.byID[e.ID] = c
	if c.err == nil {
		c.fail(e.Accept(c.pair, r.greet("answer", c)))
	}
}

func (r *rdmacm) close() {
	r.stop()
	for id := range r.byID {
		id.Close()
	}
	r.listener.Close()
	r.channel.Close()
}
