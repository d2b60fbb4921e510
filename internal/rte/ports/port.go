// Package ports is dynamic process management: how separate jobs find each other. It holds ports,
// over which their leaders talk, published names, and the starting of a launcher for a spawned
// job. It knows nothing of messages, is part of the base, and imports only the base.
package ports

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/covey-mpi/covey/internal/base/descriptor"
	"github.com/covey-mpi/covey/internal/base/shm"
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

// Port is where other jobs call. Those that prove its secret wait in line for Accept.
type Port struct {
	Name string
	// Close turns away those that wait, and stops listening.
	Close func()

	secret  secret
	open    context.Context
	callers chan *Conn
}

// Open opens a port on this host, and on the given listeners, which it takes over.
func Open(ctx context.Context, network []net.Listener) (*Port, error) {
	p := &Port{secret: secret(rand.Text()), callers: make(chan *Conn)}
	p.Name = scheme + string(p.secret)
	p.open, p.Close = context.WithCancel(ctx)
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
	defer listener.Close() // after an error too, so that callers fail rather than hang
	defer context.AfterFunc(p.open, func() { listener.Close() })()
	room := make(chan struct{}, maxHandshakes)
	for conn, err := next(); err == nil; conn, err = next() {
		room <- struct{}{}
		go func() {
			line, err := p.secret.handshake(conn, listening)
			if <-room; err != nil {
				conn.Close()
				return
			}
			select {
			case p.callers <- line:
			case <-p.open.Done():
				conn.Close()
			}
		}()
	}
}

// Accept returns the line to the next caller that is still there.
func (p *Port) Accept(ctx context.Context) (*Conn, error) {
	for p.open.Err() == nil {
		select {
		case line := <-p.callers:
			if line.invite(ctx) == nil {
				return line, nil
			}
			line.Close()
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-p.open.Done():
		}
	}
	return nil, ErrClosed
}

// Dial returns a line to a port, once its owner has accepted.
func Dial(ctx context.Context, name string) (*Conn, error) {
	rest, ours := strings.CutPrefix(strings.TrimSpace(name), scheme)
	if !ours {
		return nil, fmt.Errorf("%.80q is not the name of a port", name)
	}
	words := strings.Split(rest, "@")
	line, err := secret(words[0]).find(ctx, words[1:])
	if err != nil {
		return nil, err
	}
	if err := line.awaitInvitation(ctx); err != nil {
		line.Close()
		return nil, err
	}
	return line, nil
}

// find looks for the port on this host, and then at each of its addresses.
func (s secret) find(ctx context.Context, addresses []string) (*Conn, error) {
	if conn, err := shm.Dial(s.socket()); err == nil {
		return s.call(ctx, conn)
	} else if descriptor.Exhausted(err) {
		return nil, err
	}
	failure := errors.New("the port is not open on this host")
	for _, address := range addresses {
		_, err := netip.ParseAddrPort(address) // so that no name is looked up
		var conn net.Conn
		if err == nil {
			conn, err = (&net.Dialer{Timeout: handshakeTime}).DialContext(ctx, "tcp", address)
		}
		var line *Conn
		if err == nil {
			line, err = s.call(ctx, conn)
		}
		if err == nil {
			return line, nil
		}
		failure = fmt.Errorf("%w; tried %s: %w", failure, address, err)
	}
	return nil, failure
}

func (s secret) call(ctx context.Context, conn net.Conn) (*Conn, error) {
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	line, err := s.handshake(conn, calling)
	if err != nil {
		conn.Close()
	}
	return line, err
}
