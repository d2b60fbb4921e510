package trace

import (
	"encoding/json"
	"fmt"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/callsite"
	"github.com/covey-mpi/covey/internal/base/observe"
	"github.com/covey-mpi/covey/internal/base/shm"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// EnvCollector is the variable that leads a rank to its Collector. Without it nothing is recorded.
const EnvCollector = "COVEY_TRACE"

// protocol names the ring's layout and its records, since programs carry their own copy of Covey.
const protocol = "covey-trace-1"

// Recorder writes down what a rank does. It is an observe.Observer, and any thread may use it.
// It lasts as long as its process, whose end the collector learns from the connection.
type Recorder struct {
	mu      sync.Mutex // guards all the fields
	clock   stopwatch  // read under the lock, so that records are in the order of their times
	ring    *ring
	written uint32
	peers   uint32
	conn    shm.Conn

	names  map[string]uint16
	caller func() callsite.Site
	sites  map[uintptr]uint16 // the name of each site's place, by its return address
	recent [256]name          // a cache of names, by a hash of the address of the text
}

type name struct {
	text  string
	index uint16
}

// Connect returns the recorder of the rank self. Caller returns the site of a call that has just been entered.
func Connect(collector string, self pmi.Proc, caller func() callsite.Site) (*Recorder, error) {
	return connectAt(collector, self, caller, 0)
}

// connectAt starts the ring's counts at first, a multiple of batch, so that a test can see them wrap.
func connectAt(collector string, self pmi.Proc, caller func() callsite.Site, first uint32) (*Recorder, error) {
	r := &Recorder{clock: stopwatch{Clock: NewClock()}, written: first, names: map[string]uint16{}, caller: caller, sites: map[uintptr]uint16{}}
	if err := r.connect(collector); err != nil {
		return nil, fmt.Errorf("cannot record for the mpirun named in %s: %w", EnvCollector, err)
	}
	r.ring.read.store(first)
	r.Peer(self)
	return r, nil
}

func (r *Recorder) connect(collector string) (err error) {
	r.conn, err = shm.Dial(collector)
	if err != nil {
		return err
	}
	greeting := make([]byte, len(protocol))
	fds, err := r.conn.ReceiveDescriptors(greeting, 1)
	if err != nil {
		return err
	}
	defer unix.Close(fds[0])
	if string(greeting) != protocol {
		return fmt.Errorf("the program speaks %q and mpirun %q", protocol, greeting)
	}
	memory, err := shm.Map(fds[0])
	if err == nil {
		r.ring = ringIn(memory)
	}
	return err
}

// Enter records the beginning of a call at once, since it may never end.
func (r *Recorder) Enter(t *observe.Thread) {
	site := r.caller()
	r.mu.Lock()
	name, place := r.nameLocked(t.Call), r.placeLocked(site)
	r.writeLocked(&Record{Kind: enter, Name: name, Thread: int32(t.Index), A: r.clock.now(), B: int64(place)})
	r.mu.Unlock()
}

// maxSites bounds the call sites that a rank tells apart.
const maxSites = 1 << 12

func (r *Recorder) placeLocked(site callsite.Site) uint16 {
	index, known := r.sites[site.Return]
	if !known && site.Return != 0 && len(r.sites) < maxSites {
		text, _ := json.Marshal(site.Place()) // it is strings and a number
		index = r.defineLocked(string(text))
		r.sites[site.Return] = index
	}
	return index
}

// Leave records the end of a call.
func (r *Recorder) Leave(t *observe.Thread) {
	r.mu.Lock()
	r.writeLocked(&Record{Kind: leave, Thread: int32(t.Index), A: r.clock.now()})
	r.mu.Unlock()
}

// Add records a message.
func (r *Recorder) Add(record *Record) {
	r.mu.Lock()
	r.writeLocked(record)
	r.mu.Unlock()
}

// Peer gives a process a new index, by which a Message can name it.
func (r *Recorder) Peer(proc pmi.Proc) uint32 {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.writeLocked(&Record{Kind: peer, A: int64(proc.Job), B: int64(proc.Rank)})
	r.peers++
	return r.peers - 1
}

// Name returns the index of a transport's name.
func (r *Recorder) Name(s string) uint16 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.nameLocked(s)
}

func (r *Recorder) nameLocked(s string) uint16 {
	slot := &r.recent[uint32(uintptr(unsafe.Pointer(unsafe.StringData(s))))*0x9e3779b1>>24]
	if slot.text != s {
		*slot = name{s, r.defineLocked(s)}
	}
	return slot.index
}

// defineLocked returns the index of a name, and writes its text to the ring if it is new. The empty name is 0.
func (r *Recorder) defineLocked(s string) uint16 {
	index, known := r.names[s]
	if known || s == "" {
		return index
	}
	index = uint16(len(r.names) + 1)
	r.names[s] = index
	for s != "" {
		var encoded [RecordSize]byte
		s = s[copy(encoded[8:], s):]
		var piece Record
		piece.Decode(encoded[:])
		piece.Kind, piece.Name = text, index
		r.writeLocked(&piece)
	}
	return index
}

func (r *Recorder) writeLocked(record *Record) {
	record.put(&r.ring.records[r.written%ringRecords])
	r.written++
	r.ring.written = little(r.written)
	if r.written%batch == 0 {
		r.handOverLocked()
	}
}

// handOverLocked wakes the collector, and waits until there is room for the next batch.
func (r *Recorder) handOverLocked() {
	full := func() bool { return r.written-r.ring.read.load() > ringRecords-batch }
	r.ring.handed.store(r.written)
	_, err := r.conn.Write([]byte{0})
	if err != nil || !full() { // after an error nobody reads the ring
		return
	}
	stall := Record{Kind: Stall, A: r.clock.now()}
	for naps := 1; err == nil && full(); naps++ {
		_ = unix.Nanosleep(&unix.Timespec{Nsec: 50_000}, nil) // a signal only shortens it
		if naps%1024 == 0 {
			_, err = r.conn.Write([]byte{0})
		}
	}
	stall.B = r.clock.now()
	r.writeLocked(&stall)
}
