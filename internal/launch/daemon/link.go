package daemon

import (
	"bufio"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/covey-mpi/covey/internal/base/version"
)

// greeting is a daemon's first line. Messages are Go's own types, so both ends need one version.
const (
	greetingStart = "covey daemon "
	greeting      = greetingStart + version.Number
)

// beats is how many heartbeats a link sends in the time that it may be silent. Counting them,
// and not seconds, lets a process that was suspended carry on.
const beats = 10

// link joins a daemon to its parent or a child, over the standard streams of the agent.
type link struct {
	in     io.Reader
	outbox *queue[Message]
	heard  atomic.Bool // bytes have arrived since watch last looked

	alive context.Context
	end   context.CancelCauseFunc
}

var errFinished = errors.New("finished")

func newLink(in io.Reader, out io.WriteCloser) *link {
	registerBodies()
	l := &link{in: in, outbox: newQueue[Message]()}
	l.alive, l.end = context.WithCancelCause(context.Background())
	go l.write(out)
	return l
}

// Read counts any bytes as a heartbeat, since one message may be a whole program.
func (l *link) Read(p []byte) (int, error) {
	n, err := l.in.Read(p)
	l.heard.Store(true)
	return n, err
}

func (l *link) write(out io.WriteCloser) {
	defer out.Close()
	encoder := gob.NewEncoder(out)
	for {
		select {
		case <-l.alive.Done():
			return
		case <-l.outbox.ready:
		}
		for _, m := range l.outbox.take() {
			if _, last := m.Body.(bye); encoder.Encode(m) != nil || last {
				return // the reader finds out why, after it has all that was sent
			}
		}
	}
}

// read hands over messages until the link ends.
func (l *link) read(in io.Reader, deliver func(Message)) {
	for decoder := gob.NewDecoder(in); l.alive.Err() == nil; {
		var m Message
		if err := decoder.Decode(&m); err != nil {
			l.end(err)
			return
		}
		switch m.Body.(type) {
		case heartbeat:
		case bye:
			l.end(errFinished)
		default:
			deliver(m)
		}
	}
}

// watch sends heartbeats, and ends the link if none comes back.
func (l *link) watch(silence time.Duration) {
	ticker := time.NewTicker(silence / beats)
	defer ticker.Stop()
	for missed := 0; missed < beats-1; {
		select {
		case <-l.alive.Done():
			return
		case <-ticker.C:
		}
		l.outbox.put(Message{Body: heartbeat{}})
		missed++
		heard := l.heard.Swap(false)
		if heard {
			missed = 0
		}
	}
	l.end(fmt.Errorf("it has been silent for %v", silence))
}

// awaitGreeting skips whatever the remote shell prints before the daemon starts.
func awaitGreeting(in *bufio.Reader) error {
	for range 1000 {
		line, err := in.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
		switch text := strings.TrimSpace(string(line)); {
		case text == greeting:
			return nil
		case strings.HasPrefix(text, greetingStart):
			return fmt.Errorf("it has Covey %.20q, and mpirun is of Covey %s", text[len(greetingStart):], version.Number)
		}
	}
	return errors.New("what runs there is not Covey's daemon")
}
