//go:build linux && !portable

package mcatest

import (
	"bytes"
	"errors"
	"runtime"
	"slices"
	"testing"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/components"
	"github.com/covey-mpi/covey/internal/mca/mtl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/test/localjob"
)

// MTL checks a network against the contract of package mtl, and then runs MPI's messages over it.
func MTL(t *testing.T, name string, params ...string) {
	params = slices.Concat(params, []string{"pml=cm", "mtl=" + name})
	environ := localjob.Environ(params)
	all := components.Load(environ)
	component := find(t, all, all.MTL, name)
	registry, err := param.Load(all.Frameworks(), environ)
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		name string
		run  func(*network)
	}{
		{"EverySizeArrivesWhicheverComesFirst", (*network).everySizeArrives},
		{"ShortBufferTruncates", (*network).shortBufferTruncates},
		{"EveryTagBitCountsUnlessIgnored", (*network).everyTagBitCounts},
		{"OldestReceiveMatches", (*network).oldestReceiveMatches},
		{"WaitingMessagesKeepTheirOrder", (*network).waitingMessagesKeepTheirOrder},
		{"ManyLongSendsMayWait", (*network).manyLongSendsMayWait},
		{"ManyReceivesMayWait", (*network).manyReceivesMayWait},
		{"ClaimedMessageLeavesMatching", (*network).claimedMessageLeavesMatching},
		{"CancelWithdrawsOnlyAnUnmatchedReceive", (*network).cancelWithdraws},
		{"InjectedMessageNeedsNoMoreCalls", (*network).injectedMessageArrives},
	} {
		t.Run(test.name, func(t *testing.T) {
			watch(t)
			test.run(openNetwork(t, component, registry))
		})
	}
	messages(t, all, params)
}

// network is a job of three ranks, all driven by the test's goroutine. Rank 0 receives.
type network struct {
	*testing.T
	ranks      []mtl.Module
	idle       int // a rank that is not polled, or -1
	operations []*operation
}

type operation struct {
	mtl.Event
	data []byte
	done bool
}

func openNetwork(t *testing.T, component *mtl.Component, params *param.Registry) *network {
	n, job := &network{T: t, idle: -1}, pmi.NewJob(3, false)
	address := func(rank int) ([]byte, error) { return n.ranks[rank].Properties().Address, nil }
	for rank := range job.Size {
		offer, err := component.Open(mtl.Env{Params: params, Job: job, Rank: rank, Asked: true, Address: address})
		n.check(err)
		t.Cleanup(func() {
			offer.Module.Close()
			runtime.KeepAlive(n) // it holds the data of operations that have not ended
		})
		n.ranks = append(n.ranks, offer.Module)
	}
	for _, rank := range n.ranks {
		n.check(rank.Connect(0))
	}
	return n
}

func (n *network) check(err error) {
	if err != nil {
		n.Helper()
		n.Fatal(err)
	}
}

func (n *network) poll() {
	var events [4]mtl.Event
	for rank, module := range n.ranks {
		if rank == n.idle {
			continue
		}
		count, err := module.Poll(events[:])
		n.check(err)
		for _, e := range events[:count] {
			if int(e.ID) >= len(n.operations) || n.operations[e.ID].done {
				n.Fatalf("rank %d has an event for the ID %d, which is not in use", rank, e.ID)
			}
			if e.Outcome < mtl.Done {
				n.Fatal(module.Explain(e.Outcome))
			}
			n.operations[e.ID].Event, n.operations[e.ID].done = e, true
		}
	}
	runtime.Gosched()
}

func (n *network) add(data []byte) *operation {
	o := &operation{Event: mtl.Event{ID: mtl.ID(len(n.operations))}, data: data}
	n.operations = append(n.operations, o)
	return o
}

func (n *network) retry(start func() error) {
	err := start()
	for ; errors.Is(err, mtl.ErrAgain); err = start() {
		n.poll()
	}
	n.check(err)
}

func (n *network) send(from int, tag uint64, data []byte) *operation {
	o := n.add(data)
	n.retry(func() error { return n.ranks[from].Send(0, tag, data, o.ID) })
	return o
}

func (n *network) receive(p mtl.Pattern, size int) *operation {
	o := n.add(make([]byte, size, size+1))
	n.retry(func() error { return n.ranks[0].Receive(p, o.data, o.ID) })
	return o
}

func (n *network) wait(o *operation) {
	for !o.done {
		n.poll()
	}
}

func (n *network) peek(p mtl.Pattern, claim bool, id mtl.ID) (mtl.Event, bool) {
	message, found, err := n.ranks[0].Peek(p, claim, id)
	n.check(err)
	return message, found
}

// arrived waits until a message matches.
func (n *network) arrived(p mtl.Pattern) mtl.Event {
	for {
		if message, found := n.peek(p, false, 0); found {
			return message
		}
		n.poll()
	}
}

// expect waits for a receive, and compares it with the message that it should have matched.
func (n *network) expect(o *operation, tag uint64, sent []byte) {
	n.Helper()
	n.wait(o)
	want := mtl.Event{ID: o.ID, Tag: tag, Size: int64(min(len(sent), len(o.data)))}
	if len(sent) > len(o.data) {
		want.Outcome = mtl.Truncated
	}
	if o.Event != want {
		n.Fatalf("a receive of %d bytes for a message of %d ended with %+v, not %+v", len(o.data), len(sent), o.Event, want)
	}
	whole := o.data[:cap(o.data)]
	if !bytes.Equal(whole[:o.Size], sent[:o.Size]) || bytes.Count(whole[o.Size:], []byte{0}) != len(whole[o.Size:]) {
		n.Fatalf("a receive of %d bytes for a message of %d stored the wrong bytes", len(o.data), len(sent))
	}
}

var anyTag = mtl.Pattern{Ignore: ^uint64(0)}

// transfer sends one message, before or after its receive is posted.
func (n *network) transfer(from, size, room int, unexpected bool) {
	var receive *operation
	if !unexpected {
		receive = n.receive(mtl.Pattern{Tag: 5}, room)
	}
	send := n.send(from, 5, content(size, size))
	if unexpected {
		if message := n.arrived(anyTag); message.Tag != 5 || message.Size != int64(size) {
			n.Fatalf("a probe for a message of %d bytes with the tag 5 found %+v", size, message)
		}
		receive = n.receive(mtl.Pattern{Tag: 5}, room)
	}
	n.wait(send)
	clear(send.data)
	n.expect(receive, 5, content(size, size))
}

func (n *network) everySizeArrives() {
	for _, size := range sizes {
		for from := range 2 {
			n.transfer(from, size, size, false)
			n.transfer(from, size, size+3, true)
		}
	}
}

func (n *network) shortBufferTruncates() {
	for _, size := range sizes[1:] {
		for _, room := range []int{0, size - 1} {
			n.transfer(1, size, room, false)
			n.transfer(1, size, room, true)
		}
	}
}

func (n *network) everyTagBitCounts() {
	for bit := range n.ranks[0].Properties().TagBits {
		tag := uint64(1) << bit
		exact, loose := n.receive(mtl.Pattern{}, 4), n.receive(mtl.Pattern{Ignore: tag}, 4)
		n.send(1, tag, content(1, 4))
		n.send(1, 0, content(2, 4))
		n.expect(loose, tag, content(1, 4))
		n.expect(exact, 0, content(2, 4))
	}
}

func (n *network) oldestReceiveMatches() {
	var receives []*operation
	for i, size := range sizes {
		receives = append(receives, n.receive([]mtl.Pattern{anyTag, {Tag: 9}}[i%2], size))
	}
	for i, size := range sizes {
		n.send(2, 9, content(i, size))
	}
	for i, size := range sizes {
		n.expect(receives[i], 9, content(i, size))
	}
}

// The receiver is not polled for as long as the senders get on without it.
func (n *network) waitingMessagesKeepTheirOrder() {
	const count, last = 400, 1 << 20
	const long = 20_000
	message := func(i int) []byte {
		if i%25 == 0 {
			return content(i, long)
		}
		return content(i, sizes[i%5])
	}
	n.idle = 0
	for i := range count {
		from := 1 + i%2
		o, tries := n.add(message(i)), 0
		n.retry(func() error {
			tries++
			if tries > 100 {
				n.idle = -1
			}
			return n.ranks[from].Send(0, uint64(i), o.data, o.ID)
		})
	}
	n.idle = -1
	for from := 1; from <= 2; from++ {
		n.send(from, last, nil)
		n.expect(n.receive(mtl.Pattern{Tag: last}, 0), last, nil)
	}
	for i := range count {
		n.expect(n.receive(mtl.Pattern{Tag: uint64(i % 2), Ignore: last - 2}, long), uint64(i), message(i))
	}
}

// many is more operations than the Portals double has list entries.
const many = 200

// The last send is received first, so none of the others may hold what it needs.
func (n *network) manyLongSendsMayWait() {
	data := content(1, 66_000)
	for tag := range uint64(many + 1) {
		n.send(1, tag, data)
	}
	n.expect(n.receive(mtl.Pattern{Tag: many}, len(data)), many, data)
	var receives []*operation
	for range many {
		receives = append(receives, n.receive(anyTag, len(data)))
	}
	for tag, o := range receives {
		n.expect(o, uint64(tag), data)
	}
}

// The last receive is matched first, and the one before it is cancelled.
func (n *network) manyReceivesMayWait() {
	const long = 9000
	var receives []*operation
	for range many {
		receives = append(receives, n.receive(mtl.Pattern{Ignore: 1}, long))
	}
	withdrawn, last := n.receive(anyTag, 0), n.receive(mtl.Pattern{Tag: 2}, long)
	n.ranks[0].Cancel(withdrawn.ID)
	n.wait(withdrawn)
	if withdrawn.Outcome != mtl.Cancelled {
		n.Fatalf("a cancelled receive ended with %+v", withdrawn.Event)
	}
	n.send(1, 2, content(0, long))
	n.expect(last, 2, content(0, long))
	// Each new receive is younger than those that still wait.
	for i := range 2 * many {
		n.send(1, 1, content(i, i%2*long))
		n.expect(receives[i], 1, content(i, i%2*long))
		receives = append(receives, n.receive(mtl.Pattern{Tag: 1}, long))
	}
}

func (n *network) claimedMessageLeavesMatching() {
	for _, size := range sizes {
		for i := range 3 {
			n.send(1, uint64(i), content(i, size))
		}
		n.arrived(mtl.Pattern{Tag: 2})
		var claims []*operation
		for i := range 2 {
			claims = append(claims, n.add(make([]byte, size)))
			if message, found := n.peek(anyTag, true, claims[i].ID); !found || message.Tag != uint64(i) || message.Size != int64(size) {
				n.Fatalf("claim %d, of messages of %d bytes, gave %+v, %t", i, size, message, found)
			}
		}
		n.expect(n.receive(anyTag, size), 2, content(2, size))
		if message, found := n.peek(anyTag, false, 0); found {
			n.Fatalf("a probe finds %+v, and every message is claimed or received", message)
		}
		for i, o := range slices.Backward(claims) {
			n.retry(func() error { return n.ranks[0].Take(o.data, o.ID) })
			n.expect(o, uint64(i), content(i, size))
		}
	}
}

func (n *network) cancelWithdraws() {
	for _, size := range sizes {
		withdrawn, next := n.receive(anyTag, size), n.receive(anyTag, size)
		n.ranks[0].Cancel(withdrawn.ID)
		n.wait(withdrawn)
		if withdrawn.Outcome != mtl.Cancelled {
			n.Fatalf("a cancelled receive ended with %+v", withdrawn.Event)
		}
		n.send(1, 3, content(1, size))
		n.expect(next, 3, content(1, size))

		n.send(1, 4, content(2, size))
		n.arrived(anyTag)
		matched := n.receive(anyTag, size)
		n.ranks[0].Cancel(matched.ID)
		n.expect(matched, 4, content(2, size))
	}
}

func (n *network) injectedMessageArrives() {
	n.idle = 1
	for _, size := range sizes[:9] {
		data := content(size, size)
		if n.ranks[1].Inject(0, 6, data) {
			clear(data)
			n.expect(n.receive(anyTag, size), 6, content(size, size))
		}
	}
	n.send(2, 7, nil)
	n.expect(n.receive(anyTag, 0), 7, nil) // so a refused one has not been sent
}
