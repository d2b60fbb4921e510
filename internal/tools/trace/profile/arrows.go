package profile

import (
	"cmp"
	"hash/maphash"
	"slices"

	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/tools/trace"
)

// A message carries no number. Instead both of its ends count: messages with one envelope never
// overtake each other, so the nth that is sent goes to the nth receive, in the order of posting,
// that gets one.

type envelope struct {
	from, to pmi.Proc
	context  uint32
	tag      int32
}

// arrowEnd is where a message leaves or arrives. Its two ends have the same id.
type arrowEnd struct {
	id     uint64
	head   bool
	thread int32
	time   int64 // on the process's clock
}

// reordering is how many later receives may finish before one does, if it is still to get the right arrow.
const reordering = 1 << 16

type arrival struct {
	arrowEnd
	trace.Message
}

// walker follows one process's records.
type walker struct {
	*process
	event  func(r *trace.Record, messages []trace.Record)
	arrow  func(arrowEnd)
	counts [2]map[envelope]uint64 // of messages sent and received
	inCall map[int32]*unplaced    // by thread
	heads  []arrival              // that wait to be put in order

	cancelled map[uint32]bool // by Order, the sends that no receive gets
}

// unplaced is the messages of a call whose own record is yet to come.
type unplaced struct {
	messages []trace.Record
	tails    []uint64 // the ids of those that were sent
}

// walk gives event each of a process's records that is not a message, with the messages of that
// call, and gives arrow the ends of the arrows.
func (p *Profile) walk(r *process, event func(*trace.Record, []trace.Record), arrow func(arrowEnd)) error {
	if r.Begin == 0 { // without a Summary, the names and peers in its records are unknown
		return nil
	}
	w := walker{r, event, arrow, [2]map[envelope]uint64{{}, {}}, map[int32]*unplaced{}, nil, map[uint32]bool{}}
	for _, order := range r.Cancelled {
		w.cancelled[order] = true
	}
	var buffer []byte
	var record trace.Record
	for _, chunk := range r.chunks {
		buffer = slices.Grow(buffer[:0], int(chunk.size))[:chunk.size]
		if _, err := p.spool.ReadAt(buffer, chunk.offset); err != nil {
			return err
		}
		for encoded := range slices.Chunk(buffer, trace.RecordSize) {
			record.Decode(encoded)
			w.take(&record)
		}
	}
	w.release(0)
	return nil
}

func (w *walker) take(r *trace.Record) {
	call := w.inCall[r.Thread]
	if call == nil {
		call = &unplaced{}
		w.inCall[r.Thread] = call
	}
	switch r.Kind {
	case trace.Sent, trace.Received:
		call.messages = append(call.messages, *r)
		if r.Kind == trace.Sent && !w.cancelled[r.Message().Order] {
			call.tails = append(call.tails, w.id(r.Message(), false))
		}
		if r.Thread == trace.NoThread {
			w.place(call, r)
		}
	case trace.Call, trace.Unfinished:
		w.event(r, call.messages)
		w.place(call, r)
	case trace.Gap:
		clear(w.inCall) // their calls may be in it
		fallthrough
	default:
		w.event(r, nil)
	}
}

// place starts arrows just inside the beginning of a call, and ends them just inside its end.
// Messages between calls are only counted.
func (w *walker) place(u *unplaced, call *trace.Record) {
	for _, id := range u.tails {
		w.draw(arrowEnd{id: id, thread: call.Thread, time: min(call.A+1, call.B)})
	}
	for i := range u.messages {
		if m := &u.messages[i]; m.Kind == trace.Received {
			w.heads = append(w.heads, arrival{arrowEnd{head: true, thread: call.Thread, time: max(call.B-1, call.A)}, m.Message()})
		}
	}
	u.messages, u.tails = u.messages[:0], u.tails[:0]
	if len(w.heads) >= 2*reordering {
		w.release(reordering)
	}
}

// release draws the heads that were posted first, until only so many wait.
func (w *walker) release(keep int) {
	slices.SortFunc(w.heads, func(a, b arrival) int { return cmp.Compare(int32(a.Order-b.Order), 0) })
	due := len(w.heads) - keep
	for _, head := range w.heads[:due] {
		head.id = w.id(head.Message, true)
		w.draw(head.arrowEnd)
	}
	w.heads = slices.Delete(w.heads, 0, due)
}

func (w *walker) draw(e arrowEnd) {
	if e.thread != trace.NoThread {
		w.arrow(e)
	}
}

var seed = maphash.MakeSeed()

func (w *walker) id(m trace.Message, received bool) uint64 {
	e, counts := envelope{w.proc, w.Peers[m.Peer].Proc, m.Context, m.Tag}, w.counts[0]
	if received {
		e.from, e.to, counts = e.to, e.from, w.counts[1]
	}
	n := counts[e]
	counts[e] = n + 1
	return maphash.Comparable(seed, e) + n*0x9e3779b97f4a7c15
}
