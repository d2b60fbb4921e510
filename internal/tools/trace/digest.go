package trace

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"math/bits"
	"slices"
	"strings"

	"github.com/covey-mpi/covey/internal/base/callsite"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// Summary is all that a rank did, added up. Its size does not grow with the length of the job.
type Summary struct {
	Names []string
	Peers []Peer   // the first is the rank itself
	Calls []Timing // by name
	Sites []Site   // the costliest
	// Sizes counts messages by the bits in their number of bytes.
	Sizes   [Classes][]Volume
	Threads int

	Begin, End int64
	Busy       int64    // the time in MPI; see busy.go
	Stalled    int64    // for want of room in the ring
	Unfinished []uint16 // the calls in which the rank ended
	Cancelled  []uint32 // the Order of each send in the timeline that was withdrawn
	Omitted    int64    // calls that are not in the timeline
	Arrowless  bool     // some messages are not in it either
}

// Site is the calls of one function from one place.
type Site struct {
	Call, Where string
	Timing
}

// Peer is a process and the rank's traffic with it.
type Peer struct {
	pmi.Proc
	Links []Link
}

// Link is the traffic of one class over one transport.
type Link struct {
	Fetched   bool // it came from the peer
	Class     Class
	Transport uint16
	Volume
}

// Volume adds up messages.
type Volume struct{ Messages, Bytes int64 }

// Add counts more.
func (v *Volume) Add(more Volume) {
	v.Messages += more.Messages
	v.Bytes += more.Bytes
}

// Timing adds up calls.
type Timing struct{ Count, Total, Longest int64 }

// Add counts more.
func (t *Timing) Add(more Timing) {
	t.Count += more.Count
	t.Total += more.Total
	t.Longest = max(t.Longest, more.Longest)
}

const (
	// foldGap is the longest pause, in nanoseconds, between polls that are shown as one.
	foldGap = 1000
	// tailCalls is how many of a rank's last calls are kept when the timeline is full.
	tailCalls = 1024
)

// digest turns the records of a ring into a Summary and a timeline.
type digest struct {
	Summary
	mode     Mode
	polls    []bool // by name
	threads  []thread
	sites    map[[2]uint16]*Timing // by the names of the call and of its place
	busy     busy
	lastCall uint16

	timeline []byte
	cut      int64             // when the timeline became full, or 0
	full     bool              // the records have reached that time, so calls go to the tail
	tail     [tailCalls]Record // a ring of the latest calls
	tailed   int               // how many have been put in it
	gap      Record            // what has dropped off the tail
}

type thread struct {
	call     uint16 // the one that it is in, or 0
	place    uint16
	since    int64
	messages bool   // that call has some
	polling  Record // the current run of empty polls; its C is 0 if there is none
}

// at returns an element of a list that grows to have it.
func at[T any](list *[]T, index int) *T {
	if index >= len(*list) {
		*list = append(*list, make([]T, index+1-len(*list))...)
	}
	return &(*list)[index]
}

func (d *digest) take(r *Record) {
	switch r.Kind {
	case enter:
		t := at(&d.threads, int(r.Thread))
		t.call, t.place, t.since = r.Name, uint16(r.B), r.A
		d.busy.enter(int(r.Thread), r.A)
		d.full = d.full || d.cut != 0 && r.A >= d.cut
		if d.Begin == 0 {
			d.Begin = r.A
		}
	case leave:
		d.endCall(r.Thread, Call, r.A)
	case Sent, Received, Fetched:
		d.message(r)
	case Cancelled:
		if d.mode == Timeline && !d.full {
			d.Cancelled = append(d.Cancelled, r.Message().Order)
		}
	case Stall:
		d.Stalled += r.B - r.A
		if d.mode == Timeline {
			d.show(r)
		}
	case text:
		name := at(&d.Names, int(r.Name))
		*name += string(bytes.TrimRight(r.Append(nil)[8:], "\x00"))
		*at(&d.polls, int(r.Name)) = isPoll(*name)
	case peer:
		d.Peers = append(d.Peers, Peer{Proc: pmi.Proc{Job: uint32(r.A), Rank: uint32(r.B)}})
	default:
	}
}

// isPoll reports whether programs make a call over and over while they wait.
func isPoll(call string) bool {
	call = strings.TrimPrefix(strings.ToLower(call), "mpi_")
	return slices.ContainsFunc([]string{"test", "iprobe", "improbe", "arrived", "parrived", "request_get_status", "win_test"},
		func(start string) bool { return strings.HasPrefix(call, start) })
}

func (d *digest) endCall(index int32, kind Kind, end int64) {
	t := &d.threads[index]
	name := t.call
	at(&d.Calls, int(name)).Add(Timing{1, end - t.since, end - t.since})
	d.site(name, t.place).Add(Timing{1, end - t.since, end - t.since})
	d.busy.leave(int(index), end)
	d.Busy = end - d.Begin - d.busy.outside
	t.call, d.lastCall, d.End = 0, name, end
	if d.mode == Timeline {
		d.showCall(t, &Record{Kind: kind, Name: name, Thread: index, A: t.since, B: end, C: 1})
	}
}

// showCall folds a run of polls that bring no message into one.
func (d *digest) showCall(t *thread, call *Record) {
	emptyPoll := call.Kind == Call && d.polls[call.Name] && !t.messages
	t.messages = false
	if p := &t.polling; emptyPoll && p.C > 0 && p.Name == call.Name && call.A-p.B <= foldGap {
		p.B = call.B
		p.C++
		return
	}
	d.endPolling(t)
	if emptyPoll {
		t.polling = *call
	} else {
		d.show(call)
	}
}

func (d *digest) endPolling(t *thread) {
	if t.polling.C > 0 {
		d.show(&t.polling)
		t.polling.C = 0
	}
}

func (d *digest) message(r *Record) {
	if r.Kind != Received {
		d.count(r)
	}
	if r.Class != PointToPoint || d.mode != Timeline {
		return
	}
	// In the timeline a message comes just before its call.
	if r.Thread != NoThread {
		t := &d.threads[r.Thread]
		d.endPolling(t)
		t.messages = true
	}
	d.show(r)
}

func (d *digest) count(r *Record) {
	one, links := Volume{1, r.C}, &d.Peers[uint32(r.A)].Links // faster than r.Message()
	at(&d.Sizes[r.Class], bits.Len64(uint64(one.Bytes))).Add(one)
	for i := range *links {
		if l := &(*links)[i]; l.Class == r.Class && l.Transport == r.Name && l.Fetched == (r.Kind == Fetched) {
			l.Add(one)
			return
		}
	}
	*links = append(*links, Link{r.Kind == Fetched, r.Class, r.Name, one})
}

func (d *digest) show(r *Record) {
	if !d.full || r.Kind == Unfinished {
		d.timeline = r.Append(d.timeline)
		return
	}
	if r.Kind != Call {
		d.Arrowless = d.Arrowless || r.Kind != Stall
		return
	}
	oldest := &d.tail[d.tailed%tailCalls]
	if d.tailed == tailCalls {
		d.gap = Record{Kind: Gap, A: oldest.A}
	}
	d.gap.B = max(d.gap.B, oldest.B)
	d.gap.C += oldest.C
	*oldest = *r
	d.tailed++
}

// finish follows the last record. The rank's process ended at the given time.
func (d *digest) finish(now int64) {
	if d.lastCall == 0 || !strings.HasSuffix(d.Names[d.lastCall], "Finalize") {
		d.End = now
	}
	for i := range d.threads {
		d.endPolling(&d.threads[i])
	}
	d.Omitted = d.gap.C
	if d.Omitted > 0 {
		d.timeline = d.gap.Append(d.timeline)
	}
	for i := max(0, d.tailed-tailCalls); i < d.tailed; i++ {
		d.timeline = d.tail[i%tailCalls].Append(d.timeline)
	}
	for i := range d.threads {
		if t := &d.threads[i]; t.call != 0 {
			d.Unfinished = append(d.Unfinished, t.call)
			d.endCall(int32(i), Unfinished, now)
		}
	}
	d.Threads = len(d.threads)
	d.describeSites()
}

func (d *digest) site(call, place uint16) *Timing {
	t := d.sites[[2]uint16{call, place}]
	if t == nil {
		t = &Timing{}
		d.sites[[2]uint16{call, place}] = t
	}
	return t
}

// describedSites is how many of a rank's sites go into its Summary.
const describedSites = 64

// describeSites reads debug information, which only the rank's host has.
func (d *digest) describeSites() {
	keys := slices.SortedFunc(maps.Keys(d.sites), func(a, b [2]uint16) int { return cmp.Compare(d.sites[b].Total, d.sites[a].Total) })
	for i, key := range keys {
		var place callsite.Place
		if i < describedSites && json.Unmarshal([]byte(d.Names[key[1]]), &place) == nil {
			d.Sites = append(d.Sites, Site{d.Names[key[0]], place.String(), *d.sites[key]})
		}
	}
	for _, key := range keys {
		d.Names[key[1]] = ""
	}
}
