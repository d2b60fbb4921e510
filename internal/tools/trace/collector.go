package trace

import (
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/shm"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// Mode is what mpirun wants of a job.
type Mode uint8

// The modes.
const (
	Summaries Mode = iota // only a Summary of each rank
	Timeline              // the timeline too
)

// What a Collector tells mpirun, beside a Summary of each rank that has ended.
type (
	// Chunk is encoded records of a rank's timeline. Their memory is used again after the answer.
	Chunk struct {
		Proc    pmi.Proc
		Records []byte
	}
	// Ping asks for the time.
	Ping struct{}
	// Skew says that when the host's clock read At, mpirun's was from Least to Most ahead of it.
	Skew struct{ At, Least, Most int64 }
	// Trouble says why a rank's record is missing or cut short.
	Trouble struct{ Reason string }
)

// What mpirun answers.
type (
	// Stored answers a Chunk.
	Stored struct{ Full bool }
	// Pong answers a Ping.
	Pong struct{ Time int64 }
)

// Bodies returns a value of each type that passes between a Collector and mpirun, for gob to register.
func Bodies() []any {
	return []any{Timeline, Summary{}, Chunk{}, Ping{}, Skew{}, Trouble{}, Stored{}, Pong{}}
}

// maxInFlight is how many of a host's chunks may await mpirun's answer. Past that its ranks wait.
const maxInFlight = 8

// Collector reads the rings of a host's ranks.
type Collector struct {
	// Name is the value of EnvCollector that leads a rank here.
	Name string

	mode     Mode
	send     func(body any)
	clock    Clock
	listener shm.Listener
	sending  sync.Mutex  // keeps inFlight in the order of mpirun's answers
	inFlight chan []byte // the chunks that await an answer
	spare    chan []byte // answered chunks, for reuse; collecting them as garbage would take the ranks' cores
	pongs    chan Pong
	cut      atomic.Int64 // when the timeline became full, or 0
	closing  chan struct{}
	working  sync.WaitGroup
}

// Collect starts a collector, which reaches mpirun through send. On another host than mpirun's it
// also compares their clocks.
func Collect(mode Mode, remote bool, send func(body any)) (*Collector, error) {
	c := &Collector{
		Name: "trace/" + rand.Text(), mode: mode, send: send, clock: NewClock(),
		inFlight: make(chan []byte, maxInFlight), spare: make(chan []byte, maxInFlight),
		pongs: make(chan Pong, 1), closing: make(chan struct{}),
	}
	var err error
	c.listener, err = shm.Listen(c.Name)
	if err != nil {
		return nil, err
	}
	c.working.Go(c.accept)
	if remote {
		c.working.Go(c.followClock)
	}
	return c, nil
}

// Handle takes mpirun's answers, and ignores anything else. It never waits.
func (c *Collector) Handle(body any) {
	switch body := body.(type) {
	case Stored:
		if body.Full {
			c.cut.CompareAndSwap(0, c.clock.Now())
		}
		select {
		case c.spare <- <-c.inFlight:
		default:
		}
	case Pong:
		c.pongs <- body
	}
}

// Close follows the end of the host's ranks, and returns once it has sent all that they left.
func (c *Collector) Close() {
	c.listener.Close()
	close(c.closing)
	c.working.Wait()
}

func (c *Collector) accept() {
	for {
		conn, err := c.listener.Next()
		if err != nil {
			c.listener.Close()
			if !errors.Is(err, net.ErrClosed) {
				c.send(Trouble{err.Error()})
			}
			return
		}
		c.working.Go(func() {
			defer conn.Close()
			if err := c.serve(conn); err != nil {
				c.send(Trouble{err.Error()})
			}
		})
	}
}

func (c *Collector) serve(conn shm.Conn) (err error) {
	memory, err := offerRing(conn)
	if err != nil {
		return err
	}
	defer unix.Munmap(memory) //nolint:errcheck // it is mapped
	defer func() {
		if recover() != nil { // records name threads and peers that do not exist
			err = fmt.Errorf("process %d has overwritten its own record", conn.PID)
		}
	}()
	go func() { // a rank's child may keep the connection open
		<-c.closing
		conn.Close()
	}()
	d, ring := &digest{mode: c.mode, sites: map[[2]uint16]*Timing{}}, ringIn(memory)
	for wakes := make([]byte, 64); err == nil; {
		_, err = conn.Read(wakes)
		if err == nil {
			c.drain(ring, ring.handed.load(), d)
		} else {
			c.drain(ring, little(ring.written), d)
			d.finish(c.clock.Now())
		}
		c.sendChunk(d)
	}
	if d.Begin != 0 {
		c.send(d.Summary)
	}
	return nil
}

func offerRing(conn shm.Conn) ([]byte, error) {
	fd, err := shm.Create("covey-trace", ringSize)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	_ = conn.SendDescriptors([]byte(protocol), fd) // a rank that has gone has nothing to tell
	return shm.Map(fd)
}

func (c *Collector) drain(ring *ring, written uint32, d *digest) {
	read := ring.read.load()
	d.cut = c.cut.Load()
	if !d.full && c.mode == Timeline {
		select {
		case d.timeline = <-c.spare:
		default:
		}
		d.timeline = slices.Grow(d.timeline[:0], int(min(written-read, ringRecords))*RecordSize)
	}
	var r Record
	for range min(written-read, ringRecords) {
		r.Decode(ring.records[read%ringRecords][:])
		d.take(&r)
		read++
	}
	ring.read.store(written)
}

// sendChunk sends mpirun what the timeline has gained.
func (c *Collector) sendChunk(d *digest) {
	if len(d.timeline) > 0 {
		c.sending.Lock()
		defer c.sending.Unlock()
		c.inFlight <- d.timeline
		c.send(Chunk{d.Peers[0].Proc, d.timeline})
	}
	d.timeline = nil
}

// followClock measures the skew at the start, at the end, and ever more rarely between, as clocks drift.
func (c *Collector) followClock() {
	for start := time.Now(); ; {
		c.measureSkew()
		select {
		case <-time.After(max(time.Second, time.Since(start)/16)):
		case <-c.closing:
			c.measureSkew()
			return
		}
	}
}

// measureSkew rests on mpirun reading its clock between a question and its answer. The quickest
// trip in each direction gives a bound.
func (c *Collector) measureSkew() {
	skew := Skew{Least: math.MinInt64, Most: math.MaxInt64}
	for range 16 {
		asked := c.clock.Now()
		c.send(Ping{})
		theirs := (<-c.pongs).Time
		skew.At = c.clock.Now()
		skew.Least, skew.Most = max(skew.Least, theirs-skew.At), min(skew.Most, theirs-asked)
	}
	c.send(skew)
}
