package tcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/seal"
	"github.com/covey-mpi/covey/internal/base/stagger"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

const (
	// An address that has connected is tried alone for connectedHeadStart. So a peer that is merely slow costs one descriptor.
	connectedHeadStart = 3 * time.Second
	// redialPause is the wait after a listener has answered with dialAgain.
	redialPause = 250 * time.Millisecond
	// hostTimeout is how long a host may leave a connection request or a handshake unacknowledged.
	// Its kernel acknowledges them even while the peer's process is stopped.
	hostTimeout = 30 * time.Second
)

// route is an address at which the peer has proved itself, or the reason that it has not.
type route struct {
	address netip.AddrPort
	conn    net.Conn
	proof   [32]byte // this rank's, yet to be sent
	keys    keys
	err     error
}

// startDial connects the stream in the background, unless stopDial is called first.
func (s *stream) startDial(addresses []netip.AddrPort) {
	m := s.module
	ctx, cancel := context.WithCancel(m.alive)
	s.stopDial = cancel
	s.dialler.Go(func() {
		defer cancel() // which closes every connection
		r, err := m.dial(ctx, s.peer, addresses)
		m.withLock(func() {
			switch {
			case ctx.Err() != nil: // the peer's own connection has taken the place of this one
			case err != nil:
				s.fail("%w", err)
			default:
				s.stopDial = nil
				s.adopt(r.conn, r.keys, false)
			}
		})
	})
}

// dial returns a route whose handshake is complete.
func (m *module) dial(ctx context.Context, peer pmi.Proc, addresses []netip.AddrPort) (route, error) {
	defer time.AfterFunc(2*m.hostTimeout, func() {
		m.warnSlow.Do(func() { m.warn("still waiting for %v to answer at %v; it may be stopped", peer, addresses) })
	}).Stop()
	r, err := m.findRoute(ctx, peer, addresses)
	if err != nil {
		return route{}, err
	}
	var verdict byte
	if err := ask(r.conn, r.proof, &verdict); err != nil {
		return route{}, fmt.Errorf("connecting to %v: %w", r.address, err)
	}
	switch verdict {
	case accepted:
		return r, nil
	case noDescriptor:
		return route{}, errors.New("it has too many open files to accept a connection; raise its ulimit -n")
	}
	return route{}, fmt.Errorf("connecting to %v: %w", r.address, seal.ErrAltered)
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
	cost := func(a netip.AddrPort) int {
		switch {
		case slices.ContainsFunc(own, func(p netip.Prefix) bool { return p.Addr() == a.Addr() }):
			return 2
		case slices.ContainsFunc(own, func(p netip.Prefix) bool { return p.Contains(a.Addr()) }):
			return 0
		}
		return 1
	}
	slices.SortStableFunc(addresses, func(a, b netip.AddrPort) int { return cost(a) - cost(b) })
	return addresses
}

// findRoute returns the first address at which the right rank answers. The peer answers at one at most.
func (m *module) findRoute(ctx context.Context, peer pmi.Proc, addresses []netip.AddrPort) (route, error) {
	try := func(address netip.AddrPort, extend func(time.Duration)) (route, error) {
		r := m.try(ctx, peer, address, func() { extend(connectedHeadStart) })
		if r.err != nil {
			return r, fmt.Errorf("tried %v: %w", address, m.reason(r.err))
		}
		return r, nil
	}
	return stagger.First(addresses, errors.New("no address of it answers"), try, func(late route) { late.conn.Close() })
}

// try dials an address for as long as the listener there answers with dialAgain. It calls connected
// when the host has accepted. The connection that it returns is closed when ctx ends.
func (m *module) try(ctx context.Context, peer pmi.Proc, address netip.AddrPort, connected func()) route {
	dialer := net.Dialer{Control: withOption(unix.TCP_USER_TIMEOUT, int(m.hostTimeout.Milliseconds()))}
	for {
		key, err := seal.NewKey()
		if err != nil {
			return route{address: address, err: err}
		}
		conn, err := dialer.DialContext(ctx, "tcp", address.String())
		if err != nil {
			return route{address: address, err: err}
		}
		connected()
		context.AfterFunc(ctx, func() { conn.Close() })
		h := hello{Magic: magic, From: m.env.Self, To: peer, Offer: offer{key.Share, m.wantsSealing(conn)}}
		h.Proof = m.proof("hello", h, offer{}, conn.RemoteAddr())
		var c challenge
		err = ask(conn, h, &c)
		if err == nil && c.Magic == magic && m.proves(c.Proof, "listener", h, c.Offer, conn.RemoteAddr()) {
			k, err := m.agree(key, c.Offer.Share, h, c.Offer, conn.RemoteAddr())
			return route{address, conn, m.proof("dialler", h, c.Offer, conn.RemoteAddr()), k, err}
		}
		conn.Close()
		if err != nil || c.Magic != dialAgain {
			return route{address: address, err: cmp.Or(err, errors.New("what answers there is not a rank of this job"))}
		}
		select {
		case <-time.After(redialPause):
		case <-ctx.Done():
		}
	}
}

// reason words the error of one address for the user.
func (m *module) reason(err error) error {
	if errors.Is(err, unix.ETIMEDOUT) {
		return fmt.Errorf("no answer in %v", m.hostTimeout)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("what listens there hung up (%w)", err)
	}
	if operation, ok := errors.AsType[*net.OpError](err); ok {
		return operation.Err // without the address again
	}
	return err
}
