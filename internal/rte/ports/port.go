// Package ports is how separate jobs find each other. It holds ports, over which their leaders
// talk, published names, and the starting of a launcher for a spawned job. Both mpirun and package
// dpm use it. It knows nothing of messages, is part of the base, and imports only the base.
package ports

import (
	"cmp"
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

	"github.com/covey-mpi/covey/internal/base/descriptor"
	"github.com/covey-mpi/covey/internal/base/shm"
	"github.com/covey-mpi/covey/internal/base/stagger"
)

// A port's name is the scheme, its secret, and then each of its network addresses after an @.
const (
	scheme = "covey:"
	// maxName fits the shortest MPI_MAX_PORT_NAME of any ABI.
	maxName = 255
	// maxHandshakes bounds the connections that strangers can make a port hold on one address.
	maxHandshakes = 64
	handshakeTime = 10 * time.Second
)

// ErrClosed is the error of a port that has been closed.
var ErrClosed = errors.New("the port has been closed")

// Port is where other jobs connect. Those that prove its secret are queued for Accept.
type Port struct {
	Name string
	// Close turns away those that wait, and stops listening.
	Close func()

	secret  secret
	open    context.Context
	pending chan *Conn // connections that have passed the handshake
}

// Open opens a port on this host, and on the given listeners, which it takes over.
func Open(ctx context.Context, network []net.Listener) (*Port, error) {
	p := &Port{secret: secret(rand.Text()), pending: make(chan *Conn)}
	p.Name = scheme + string(p.secret)
	p.open, p.Close = context.WithCancel(ctx)
	// The name may have no room for every address, and IPv4's are shorter.
	slices.SortStableFunc(network, func(a, b net.Listener) int {
		return cmp.Compare(strings.Count(a.Addr().String(), "["), strings.Count(b.Addr().String(), "["))
	})
	for _, listener := range network {
		if longer := p.Name + "@" + listener.Addr().String(); len(longer) <= maxName {
			p.Name = longer
		}
		go p.serve(listener, listener.Accept)
	}
	local, err := shm.Listen(p.secret.socket())
	if err != nil {
		p.Close()
		return nil, err
	}
	go p.serve(local, func() (net.Conn, error) { return local.Next() })
	return p, nil
}

func (p *Port) serve(listener io.Closer, next func() (net.Conn, error)) {
	defer listener.Close() // after an error too, so that clients fail rather than hang
	defer context.AfterFunc(p.open, func() { listener.Close() })()
	handshakes := make(chan struct{}, maxHandshakes) // a token for each one under way
	for raw, err := next(); err == nil; raw, err = next() {
		handshakes <- struct{}{}
		go func() {
			conn, err := p.secret.handshake(raw, server)
			<-handshakes
			if err != nil {
				raw.Close()
				return
			}
			select {
			case p.pending <- conn:
			case <-p.open.Done():
				raw.Close()
			}
		}()
	}
}

// Accept returns the next connection whose client is still there.
func (p *Port) Accept(ctx context.Context) (*Conn, error) {
	for p.open.Err() == nil {
		select {
		case conn := <-p.pending:
			if conn.sendAccept(ctx) == nil {
				return conn, nil
			}
			conn.Close()
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-p.open.Done():
		}
	}
	return nil, ErrClosed
}

// Dial returns a connection to a port, once its owner has accepted.
func Dial(ctx context.Context, name string) (*Conn, error) {
	rest, ours := strings.CutPrefix(strings.TrimSpace(name), scheme)
	if !ours {
		return nil, fmt.Errorf("%.80q is not the name of a port", name)
	}
	words := strings.Split(rest, "@")
	conn, err := secret(words[0]).find(ctx, words[1:])
	if err != nil {
		return nil, err
	}
	if err := conn.awaitAccept(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// find looks for the port on this host, and then at each of its addresses.
func (s secret) find(ctx context.Context, addresses []string) (*Conn, error) {
	raw, err := shm.Dial(s.socket())
	switch {
	case err == nil:
		return s.clientHandshake(ctx, raw)
	case descriptor.Exhausted(err):
		return nil, err
	}
	return s.dialAny(ctx, addresses)
}

// dialAny returns the first connection that passes the handshake.
func (s secret) dialAny(ctx context.Context, addresses []string) (*Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	dial := func(address string, _ func(time.Duration)) (*Conn, error) { return s.dial(ctx, address) }
	return stagger.First(addresses, errors.New("the port is not open on this host"), dial, func(late *Conn) { late.Close() })
}

func (s secret) dial(ctx context.Context, address string) (conn *Conn, err error) {
	_, err = netip.ParseAddrPort(address) // so that no name is looked up
	var raw net.Conn
	if err == nil {
		raw, err = (&net.Dialer{Timeout: handshakeTime}).DialContext(ctx, "tcp", address)
	}
	if err == nil {
		conn, err = s.clientHandshake(ctx, raw)
	}
	if err != nil {
		return nil, fmt.Errorf("tried %s: %w", address, err)
	}
	return conn, nil
}

func (s secret) clientHandshake(ctx context.Context, raw net.Conn) (*Conn, error) {
	defer context.AfterFunc(ctx, func() { raw.Close() })()
	conn, err := s.handshake(raw, client)
	if err != nil {
		raw.Close()
	}
	return conn, err
}
