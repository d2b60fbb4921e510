package tcp

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/descriptor"
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/seal"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// The kernel holds a new connection, without a descriptor, until data arrives on it or for
// deferSeconds. As a rule the hello is therefore there already, and serve waits only helloWait for it.
const (
	deferSeconds = 1
	helloWait    = time.Millisecond
)

// listen opens a port on each of the rank's addresses.
func (m *module) listen() (err error) {
	m.listeners, err = listenOnAll(m.env.Params, m.addresses, withOption(unix.TCP_DEFER_ACCEPT, deferSeconds))
	if err != nil {
		return err
	}
	for _, listener := range m.listeners {
		go m.serve(listener)
	}
	return nil
}

func (m *module) Address() string {
	var all []string
	for _, listener := range m.listeners {
		all = append(all, listener.Addr().String())
	}
	return strings.Join(all, " ")
}

func listenForOthers(params *param.Registry) ([]net.Listener, error) {
	addresses, err := ownAddresses(params, false)
	if err != nil {
		return nil, err
	}
	return listenOnAll(params, addresses, nil)
}

func listenOnAll(params *param.Registry, addresses []netip.Prefix, control socketControl) (listeners []net.Listener, failure error) {
	for _, own := range addresses {
		if listener, err := listenOn(params, own.Addr(), control); err == nil {
			listeners = append(listeners, listener)
		} else {
			failure = cmp.Or(failure, err) // an IPv6 address is of no use for its first seconds, say
		}
	}
	if listeners == nil {
		return nil, failure
	}
	return listeners, nil
}

func listenOn(params *param.Registry, address netip.Addr, control socketControl) (net.Listener, error) {
	ports := portsV4
	if address.Is6() {
		ports = portsV6
	}
	first := params.Int(ports.first)
	last := min(first+params.Int(ports.count), 1<<16) - 1
	config := net.ListenConfig{Control: control}
	config.SetMultipathTCP(false)
	for port := first; ; port++ {
		listener, err := config.Listen(context.Background(), "tcp", netip.AddrPortFrom(address, uint16(port)).String())
		if err == nil {
			return descriptor.NewListener(listener)
		}
		if !errors.Is(err, unix.EADDRINUSE) || first == 0 {
			return nil, err
		}
		if port == last {
			return nil, fmt.Errorf("ports %d to %d of %v are all in use; raise %s", first, last, address, ports.count.Name)
		}
	}
}

// serve looks at one connection at a time, and keeps only those that become a stream's.
func (m *module) serve(listener net.Listener) {
	defer listener.Close() // after an error too, so that diallers fail rather than hang
	for {
		conn, err := listener.Accept()
		if err != nil {
			if !errors.Is(err, net.ErrClosed) {
				m.warn("can accept no more peers: %v", err)
			}
			return
		}
		if h, s := m.screen(conn); s != nil {
			s.dialler.Wait() // if claim has stopped a dial, its descriptor is freed before more are taken
			go m.answer(conn, h, s)
		} else {
			conn.Close()
		}
	}
}

// screen reads the hello, and returns the stream that has been waiting for this connection, or nil.
func (m *module) screen(conn net.Conn) (h hello, s *stream) {
	_ = conn.SetReadDeadline(time.Now().Add(helloWait)) // these fail only once closed
	err := binary.Read(conn, binary.LittleEndian, &h)
	_ = conn.SetReadDeadline(time.Time{})
	refuse := func(with [8]byte) { _ = binary.Write(conn, binary.LittleEndian, challenge{Magic: with}) } // it may have gone
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		refuse(dialAgain)
	case err != nil || h.Magic != magic || h.To != m.env.Self:
	case !m.proves(h.Proof, "hello", h, offer{}, conn.LocalAddr()):
		refuse(magic) // the blank proof shows that the secrets differ
	default:
		var busy bool
		m.withLock(func() { s, busy = m.claim(h.From) })
		if busy {
			refuse(dialAgain)
		}
	}
	return h, s
}

// claim returns the stream for a peer that has dialled, unless it has failed or is busy with another
// connection. When two ranks dial each other at once, the higher one gives up its own connection.
func (m *module) claim(peer pmi.Proc) (s *stream, busy bool) {
	self, s := m.env.Self, m.byPeer[peer]
	higher := cmp.Or(cmp.Compare(self.Job, peer.Job), cmp.Compare(self.Rank, peer.Rank)) > 0
	switch {
	case s == nil:
		return m.newStream(peer), false
	case s.err != nil:
		return nil, false
	case s.stopDial != nil && higher:
		s.stopDial()
		s.stopDial = nil
		return s, false
	}
	return nil, true
}

// answer completes the handshake. If the peer's host dies meanwhile, TCP's own timeouts end the wait.
func (m *module) answer(conn net.Conn, h hello, s *stream) {
	defer conn.Close()
	defer context.AfterFunc(m.alive, func() { conn.Close() })()
	k, err := m.challenge(conn, h)
	m.withLock(func() {
		if err != nil {
			s.fail("accepting its connection: %w", err)
		} else {
			s.adopt(conn, k, true)
		}
	})
}

// challenge has a dialler prove that its hello is no replay.
func (m *module) challenge(conn net.Conn, h hello) (keys, error) {
	key, err := seal.NewKey()
	if err != nil {
		return keys{}, err
	}
	c := challenge{Magic: magic, Offer: offer{key.Share, m.wantsSealing(conn)}}
	c.Proof = m.proof("listener", h, c.Offer, conn.LocalAddr())
	var proof [32]byte
	if err := ask(conn, c, &proof); err != nil {
		return keys{}, err
	}
	if !m.proves(proof, "dialler", h, c.Offer, conn.LocalAddr()) {
		return keys{}, errors.New("its proof is wrong")
	}
	return m.agree(key, h.Offer.Share, h, c.Offer, conn.LocalAddr())
}
