package pmi

import (
	"cmp"
	"encoding/base64"
	"fmt"
)

// Mpirun is the Client of a rank that Covey's mpirun started. Such a rank can work while others
// have not started MPI, or never do: what a peer has Put is visible at once, and fences pass over
// a peer that has exited. See [StartKey].
type Mpirun interface {
	Client
	// RequireAll makes it an error that any rank exits without starting MPI. A rank that did not
	// connect for a session has said so already.
	RequireAll() error
	// Idle tells the job that this rank may exit, until it calls Resume. Fences wait until it does exit.
	Idle() error
	// Command has mpirun run a command that package ports has encoded, and returns its result.
	Command(command []byte) (string, error)
	// Report returns once mpirun is sure to get the text before it learns of the rank's exit.
	Report(topic, text string) error
	// OnSnapshot has reply called, on a goroutine of its own, for each request of the deadlock
	// detector's from then on. Mpirun gets the result as a report on SnapshotTopic.
	OnSnapshot(reply func(request string) string)
}

var _ Mpirun = (*remote)(nil)

// SnapshotTopic is that of the replies to RequestSnapshot.
const SnapshotTopic = "survey"

// MaxReport bounds a report's text, which escapes may make six times as long.
const MaxReport = maxCall / 8

func (c *remote) RequireAll() error {
	return c.tell(call{Op: "require", Version: protocol, Format: format(), Rank: int(c.rank)})
}

func (c *remote) Idle() error { return c.tell(call{Op: "idle"}) }

func (c *remote) Command(command []byte) (string, error) {
	if limit := maxCall / 2; len(command) > limit {
		return "", fmt.Errorf("the request has %d bytes, and mpirun takes %d", len(command), limit)
	}
	r, err := c.ask(call{Op: "errand", Value: base64.StdEncoding.EncodeToString(command)})
	result, malformed := base64.StdEncoding.DecodeString(r.Value)
	return string(result), cmp.Or(err, malformed)
}

func (c *remote) Report(topic, text string) error {
	if len(text) > MaxReport {
		return fmt.Errorf("a report to mpirun has %d bytes, and may have %d", len(text), MaxReport)
	}
	return c.tell(call{Op: "report", Key: topic, Value: text})
}

func (c *remote) OnSnapshot(reply func(string) string) { c.onSnapshot.Store(&reply) }

// sendSnapshot sends a call that has no ID, and so gets no reply. Before OnSnapshot it returns the request.
func (c *remote) sendSnapshot(request string) {
	result := call{Op: "report", Key: SnapshotTopic, Value: request}
	if reply := c.onSnapshot.Load(); reply != nil {
		result.Value = (*reply)(request)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = c.out.Encode(result) // listen learns if mpirun has gone
}

// RequestSnapshot sends a request, which is not empty, to a rank, and reports whether that has
// joined. It never waits.
func (s *Server) RequestSnapshot(rank int, request string) bool {
	send, ok := s.joined.Load(rank)
	if ok {
		go send.(func(string))(request)
	}
	return ok
}
