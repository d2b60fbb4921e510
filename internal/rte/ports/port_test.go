package ports

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// tapped records all that passes through the connections of a listener.
type tapped struct {
	net.Listener
	mu   sync.Mutex
	seen bytes.Buffer
}

type tap struct {
	net.Conn
	by *tapped
}

func (l *tapped) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return tap{conn, l}, err
}

func (c tap) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.by.mu.Lock()
	defer c.by.mu.Unlock()
	c.by.seen.Write(p[:n])
	return n, err
}

func TestOnlyAHolderOfTheSecretGetsThroughAndNothingTravelsInTheClear(t *testing.T) {
	listener := &tapped{Listener: must(net.Listen("tcp", "127.0.0.1:0"))}
	port := must(Open(t.Context(), []net.Listener{listener}))
	address := listener.Addr().String()

	if _, err := Dial(t.Context(), scheme+"GUESS@"+address); err == nil || !strings.Contains(err.Error(), "not that port") {
		t.Errorf("with the wrong secret, Dial returned %v", err)
	}
	stranger := must(net.Dial("tcp", address))
	defer stranger.Close()
	must(stranger.Write(make([]byte, 64)))
	if answer, _ := io.ReadAll(stranger); len(answer) != 64 {
		t.Errorf("a stranger got %d bytes, and not just a share and a proof", len(answer))
	}

	long := bytes.Repeat([]byte("private "), 1<<20) // more than the sockets hold, both ways at once
	var dialer sync.WaitGroup
	dialer.Go(func() {
		conn := must(port.secret.clientHandshake(t.Context(), must(net.Dial("tcp", address))))
		defer conn.Close()
		if err := conn.awaitAccept(t.Context()); err != nil || !bytes.Equal(must(Exchange(conn, long)), long[8:]) {
			t.Errorf("the dialer got the wrong message: %v", err)
		}
	})
	conn := must(port.Accept(t.Context()))
	defer conn.Close()
	if !bytes.Equal(must(Exchange(conn, long[8:])), long) {
		t.Error("the owner got the wrong message")
	}
	dialer.Wait()
	if seen := listener.seen.Bytes(); bytes.Contains(seen, []byte("private")) || bytes.Contains(seen, []byte(port.secret)) {
		t.Error("the connection shows the message or the secret")
	}
}

func TestClosingAPortTurnsAwayThoseWhoWait(t *testing.T) {
	port := must(Open(t.Context(), nil))
	conn := must(port.secret.find(t.Context(), nil))
	defer conn.Close()
	port.Close()
	if err := conn.awaitAccept(t.Context()); !errors.Is(err, ErrClosed) {
		t.Errorf("the dialer got %v", err)
	}
	if _, err := port.Accept(context.Background()); !errors.Is(err, ErrClosed) {
		t.Errorf("the owner got %v", err)
	}
}

func TestExchangeRefusesWhatIsNotAFrame(t *testing.T) {
	for _, input := range []string{"", "cvy", "GET / HTTP/1.1\r\n", "cvy\x01\xff\xff\xff\xffshort"} {
		stream := struct {
			io.Reader
			io.Writer
		}{strings.NewReader(input), io.Discard}
		if got, err := Exchange(stream, nil); err == nil {
			t.Errorf("%q reads as %q", input, got)
		}
	}
}
