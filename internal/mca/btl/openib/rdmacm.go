//go:build verbs && cgo

package openib

import (
	"crypto/hmac"
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/covey-mpi/covey/internal/mca/btl/openib/verbs"
)

const rdmacmName = "rdmacm"

// rdmacm connects through the kernel's connection manager, by IP address. The request and the
// answer each carry a greeting. If two requests cross, that of the lower rank stays.
type rdmacm struct {
	port     *port
	channel  *verbs.Channel
	listener verbs.ID
	address  netip.AddrPort
	stop     func()
	byID     map[verbs.ID]*connection
	byPort   map[remotePort]*connection // the latest
	dialling map[*connection]verbs.ID   // those whose own request has had no answer
}

type rdmacmAddress struct {
	IP   [16]byte
	Port uint16
}

// greeting signs its role, both ports and the speaker's queue pair with the job's secret.
type greeting struct {
	From  remotePort
	Proof [32]byte
}

// The reasons for rejecting a request.
const (
	stranger = 1
	crossed  = 2
	noRoom   = 3
)

func openRDMACM(p *port) (manager, error) {
	m := p.module
	key, _ := parsePartition(m.env.Params.Text(partition)) // Load has checked it
	if key != 0 || m.env.Params.Int(serviceLevel) != 0 {
		return nil, fmt.Errorf("it follows the IP interface, and not %s and %s", partition.Name, serviceLevel.Name)
	}
	channel, err := p.NewChannel()
	if err != nil {
		return nil, err
	}
	r := &rdmacm{
		port: p, channel: channel,
		byID: map[verbs.ID]*connection{}, byPort: map[remotePort]*connection{}, dialling: map[*connection]verbs.ID{},
	}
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
	p.address.Managers[rdmacmName] = encode(rdmacmAddress{r.address.Addr().As16(), r.address.Port()})
	return r, nil
}

// listen uses the address that a RoCE port's GID spells, or one of IP over InfiniBand.
func (r *rdmacm) listen() (err error) {
	if port := r.port; port.Ethernet {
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

func (r *rdmacm) dial(to remotePort, address portAddress) error {
	var theirs rdmacmAddress
	if !decode(address.Managers[rdmacmName], &theirs) {
		return errors.New("its address cannot be read")
	}
	if c := r.byPort[to]; c != nil && c.err == nil {
		return nil
	}
	id, err := r.channel.Resolve(r.address.Addr(), netip.AddrPortFrom(netip.AddrFrom16(theirs.IP).Unmap(), theirs.Port))
	if err != nil {
		return err
	}
	c, err := r.port.newConnection(to, rdmacmName)
	if err != nil {
		id.Close()
		return err
	}
	r.byID[id], r.byPort[to], r.dialling[c] = c, c, id
	return nil
}

func (r *rdmacm) proof(role string, from, to remotePort, pair uint32) [32]byte {
	return [32]byte(r.port.module.env.Job.Sign("rdmacm %s %x %x %d", role, encode(from), encode(to), pair))
}

func (r *rdmacm) greet(role string, c *connection) []byte {
	return encode(greeting{r.port.name(), r.proof(role, r.port.name(), c.remote(), c.pair.Number)})
}

// speaker returns the port that an event proves itself to come from.
func (r *rdmacm) speaker(role string, e verbs.Event) (remotePort, bool) {
	var g greeting
	whole := decode(e.Data, &g)
	want := r.proof(role, g.From, r.port.name(), e.Pair)
	return g.From, whole && hmac.Equal(g.Proof[:], want[:])
}

func (r *rdmacm) drain() {
	for e, ok := r.channel.Next(); ok; e, ok = r.channel.Next() {
		if e.Kind == verbs.Requested {
			r.answer(e)
		} else if c := r.byID[e.ID]; c != nil && c.err == nil {
			c.fail(r.advance(c, e))
			r.forgetIfFailed(c, e.ID)
		}
	}
}

// forgetIfFailed frees the ID of a connection that has failed, which tells the peer's end of it.
func (r *rdmacm) forgetIfFailed(c *connection, id verbs.ID) {
	if c.err != nil {
		id.Close()
		delete(r.byID, id)
		delete(r.dialling, c)
	}
}

func (r *rdmacm) advance(c *connection, e verbs.Event) error {
	switch e.Kind {
	case verbs.AddressResolved:
		return e.Route()
	case verbs.RouteResolved:
		return e.Connect(c.pair, r.greet("request", c))
	case verbs.Answered:
		if from, ok := r.speaker("answer", e); !ok || from != c.remote() {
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
	from, ok := r.speaker("request", e)
	if !ok {
		e.Reject(stranger)
		return
	}
	var err error
	c := r.byPort[from]
	switch own, dialling := r.dialling[c]; {
	case c == nil || c.err != nil:
		c, err = r.port.newConnection(from, rdmacmName)
	case dialling && from.Rank < r.port.name().Rank:
		// The peer's kernel would take an answer from the queue pair in our request for a stale one.
		own.Close()
		delete(r.byID, own)
		delete(r.dialling, c)
		err = c.renew()
		c.fail(err)
	default:
		e.Reject(crossed)
		return
	}
	if err != nil {
		e.Reject(noRoom)
		return
	}
	r.byID[e.ID], r.byPort[from] = c, c
	r.port.activate()
	c.fail(e.Accept(c.pair, r.greet("answer", c)))
	r.forgetIfFailed(c, e.ID)
}

func (r *rdmacm) close() {
	r.stop()
	for id := range r.byID {
		id.Close()
	}
	r.listener.Close()
	r.channel.Close()
}
