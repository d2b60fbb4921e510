package tcp

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/rte/pmi"
)

const (
	// headStart is how long one address is tried alone before the next is tried beside it.
	headStart = 250 * time.Millisecond
	// tries allows for a listener that is so busy that it hangs up on a slow dialler.
	tries = 3
)

// route is an address at which the peer has proved itself, or the reason that it has not.
type route struct {
	address netip.AddrPort
	conn    net.Conn
	proof   [32]byte // this rank's, yet to be sent
	err     error
}

func (m *module) dial(s *stream, published string) {
	var err error
	for range tries {
		if err = m.connect(s, published); !errors.Is(err, io.EOF) && !errors.Is(err, unix.ECONNRESET) {
			break
		}
	}
	m.locked(func() {
		if err != nil && s.fd < 0 { // or else the peer's own connection got here first
			m.fail(s, "%w", err)
		}
	})
}

// connect completes the handshake on one route only, so the peer never has to choose among several.
func (m *module) connect(s *stream, published string) error {
	ctx, cancel := context.WithTimeout(m.alive, handshakeTime)
	defer cancel() // which closes every connection
	r, err := m.findRoute(ctx, s.peer, likeliestFirst(published, m.addresses))
	if err != nil {
		return err
	}
	var verdict byte
	if err := ask(r.conn, r.proof, &verdict); err != nil {
		return fmt.Errorf("connecting to %v: %w", r.address, err)
	}
	m.locked(func() {
		if verdict == keep && s.fd < 0 && s.err == nil {
			m.adopt(s, r.conn)
		}
	})
	return nil
}

// likeliestFirst puts addresses on one of this host's networks first. Those that this host has
// too, as every host has its docker0, come last: they lead to the peer only if it is here.
func likeliestFirst(published string, own []netip.Prefix) []netip.AddrPort {
	var addresses []netip.AddrPort
	for word := range strings.FieldsSeq(published) {
		if address, err := netip.ParseAddrPort(word); err == nil {
			addresses = append(addresses, address)
		}
	}
	doubt := func(a netip.AddrPort) int {
		switch {
		case slices.ContainsFunc(own, func(p netip.Prefix) bool { return p.Addr() == a.Addr() }):
			return 2
		case slices.ContainsFunc(own, func(p netip.Prefix) bool { return p.Contains(a.Addr()) }):
			return 0
		}
		return 1
	}
	slices.SortStableFunc(addresses, func(a, b netip.AddrPort) int { return doubt(a) - doubt(b) })
	return addresses
}

// findRoute returns the first address at which the right rank answers.
func (m *module) findRoute(ctx context.Context, peer pmi.Proc, addresses []netip.AddrPort) (route, error) {
	results := make(chan route, len(addresses))
	failure := errors.New("no address of it answers")
	for started, failed := 0, 0; failed < len(addresses); {
		var next <-chan time.Time
		if started < len(addresses) {
			go func(address netip.AddrPort) { results <- m.try(ctx, peer, address) }(addresses[started])
			started, next = started+1, time.After(headStart)
		}
		select {
		case <-next:
		case r := <-results:
			if r.err == nil {
				return r, nil
			}
			failure = fmt.Errorf("%w; tried %v: %w", failure, r.address, r.err)
			failed++
		}
	}
	return route{}, failure
}

func (m *module) try(ctx context.Context, peer pmi.Proc, address netip.AddrPort) route {
	r := route{address: address}
	h := hello{Magic: magic, From: m.env.PMI.Self(), To: peer}
	rand.Read(h.Nonce[:])
	var c challenge
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address.String())
	if r.conn, r.err = conn, err; err == nil {
		context.AfterFunc(ctx, func() { conn.Close() })
		r.err = ask(conn, h, &c)
	}
	operation, isOperation := errors.AsType[*net.OpError](r.err)
	switch {
	case r.err == nil && m.proves(c.Proof, "listener", h, c.Nonce, conn.RemoteAddr()):
		r.proof = m.proof("dialler", h, c.Nonce, conn.RemoteAddr())
	case r.err == nil:
		r.err = errors.New("what answers there is not a rank of this job")
	case ctx.Err() != nil:
		r.err = fmt.Errorf("no answer in %v", handshakeTime)
	case isOperation:
		r.err = operation.Err // without the address again
	default:
		r.err = fmt.Errorf("what listens there hung up (%w)", r.err)
	}
	return r
}
