package tcp

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/param"
)

// Strangers can make a rank hold only so many connections. When those are taken, one that has had
// its fair time makes way for the next, so they cannot keep the job's own ranks out either.
const (
	maxHandshakes = 512
	fairTime      = time.Second
)

// listen opens a port on each of the rank's addresses, and publishes them.
func (m *module) listen() (err error) {
	if m.listeners, err = listenOnAll(m.env.Params, m.addresses); err != nil {
		return err
	}
	var published []string
	room, makeWay := make(chan struct{}, maxHandshakes), make(chan struct{})
	for _, listener := range m.listeners {
		published = append(published, listener.Addr().String())
		go m.serve(listener, room, makeWay)
	}
	return m.env.PMI.Put(addressKey, strings.Join(published, " "))
}

func listenForOthers(params *param.Registry) ([]net.Listener, error) {
	addresses, err := ownAddresses(params, false)
	if err != nil {
		return nil, err
	}
	return listenOnAll(params, addresses)
}

func listenOnAll(params *param.Registry, addresses []netip.Prefix) (listeners []net.Listener, failure error) {
	for _, own := range addresses {
		if listener, err := listenOn(params, own.Addr()); err == nil {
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

func listenOn(params *param.Registry, address netip.Addr) (net.Listener, error) {
	ports := portsV4
	if address.Is6() {
		ports = portsV6
	}
	first := params.Int(ports.first)
	last := min(first+params.Int(ports.count), 1<<16) - 1
	var config net.ListenConfig
	config.SetMultipathTCP(false)
	for port := first; ; port++ {
		listener, err := config.Listen(context.Background(), "tcp", netip.AddrPortFrom(address, uint16(port)).String())
		if !errors.Is(err, unix.EADDRINUSE) || first == 0 {
			return listener, err
		}
		if port == last {
			return nil, fmt.Errorf("ports %d to %d of %v are all in use; raise %s", first, last, address, ports.count.Name)
		}
	}
}

func (m *module) serve(listener net.Listener, room, makeWay chan struct{}) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			// Out of descriptors. Closing makes the waiting peers fail rather than hang.
			fmt.Fprintf(m.env.Params.Log, "covey: %v can accept no more tcp peers: %v\n", m.env.PMI.Self(), err)
			listener.Close()
			return
		}
		select {
		case room <- struct{}{}:
		default:
			select {
			case room <- struct{}{}:
			case makeWay <- struct{}{}:
				room <- struct{}{}
			}
		}
		go func() {
			m.host(conn, makeWay)
			<-room
		}()
	}
}

// host limits a handshake. It cuts short only reads, so a peer that has proved itself gets its verdict.
func (m *module) host(conn net.Conn, makeWay <-chan struct{}) {
	defer conn.Close()
	visit, end := context.WithTimeout(m.alive, handshakeTime)
	defer end()
	defer context.AfterFunc(visit, func() { _ = conn.SetReadDeadline(time.Now()) })() // it fails only once closed
	defer time.AfterFunc(fairTime, func() {
		select {
		case <-makeWay:
			end()
		case <-visit.Done():
		}
	}).Stop()
	m.answer(conn)
}

// answer hangs up, without a word, on anything but a rank of this job.
func (m *module) answer(conn net.Conn) {
	var h hello
	if binary.Read(conn, binary.LittleEndian, &h) != nil {
		return
	}
	self := m.env.PMI.Self()
	if h.Magic != magic || h.To != self {
		return
	}
	var c challenge
	rand.Read(c.Nonce[:])
	c.Proof = m.proof("listener", h, c.Nonce, conn.LocalAddr())
	var proof [32]byte
	if ask(conn, c, &proof) != nil || !m.proves(proof, "dialler", h, c.Nonce, conn.LocalAddr()) {
		return
	}
	m.locked(func() {
		s := m.byPeer[h.From]
		if s == nil {
			s = m.newStream(h.From)
		}
		// When two ranks dial each other at once, the lower one's connection stays.
		lower := self.Job < h.From.Job || self.Job == h.From.Job && self.Rank < h.From.Rank
		if s.fd >= 0 || s.err != nil || s.dialled && lower {
			_, _ = conn.Write([]byte{crossed}) // the other connection reports a dead peer
		} else if _, err := conn.Write([]byte{keep}); err != nil {
			m.fail(s, "accepting its connection: %w", err)
		} else {
			m.adopt(s, conn)
		}
	})
}
