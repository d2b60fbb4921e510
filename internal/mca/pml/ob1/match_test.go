package ob1

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

func TestWildcardSlowsOnlyItsOwnContextWhileItIsPosted(t *testing.T) {
	m := &module{engine: new(progress.Engine), matcher: newMatcher(new(pml.Contexts))}
	var wild, other pml.Comm
	m.Attach(&wild)
	m.Attach(&other)
	want := func(n int) {
		t.Helper()
		if a, b := m.contexts[wild.Context].wildcards, m.contexts[other.Context].wildcards; a != n || b != 0 {
			t.Fatalf("the contexts count %d and %d wildcards, not %d and 0", a, b, n)
		}
	}
	first := m.Irecv(&wild, datatype.Buffer{}, request.AnySource, 1)
	m.Irecv(&wild, datatype.Buffer{}, 0, request.AnyTag)
	m.Irecv(&other, datatype.Buffer{}, 0, 1)
	want(2)
	_ = first.Cancel()
	want(1)
	m.takePosted(envelopeOf(wild.Context, 0, 1))
	want(0)
}

func TestSearchFindsTheOldestMessageThatItMatches(t *testing.T) {
	m := &module{engine: new(progress.Engine), matcher: newMatcher(new(pml.Contexts))}
	var comms [3]pml.Comm
	for i := range comms {
		m.Attach(&comms[i])
	}
	random := rand.New(rand.NewPCG(1, 1))
	var waiting []*message
	for step := range 40_000 {
		context, source, tag := comms[random.IntN(len(comms))].Context, random.IntN(40), random.IntN(4)-1
		if filling := step/4000%2 == 0; filling == (random.IntN(4) > 0) {
			o := &message{entry: entry{envelope: envelopeOf(context, source, tag)}}
			m.keepMessage(o)
			waiting = append(waiting, o)
			continue
		}
		e := envelopeOf(context, []int{source, source, request.AnySource}[random.IntN(3)], []int{tag, request.AnyTag}[random.IntN(2)])
		i := slices.IndexFunc(waiting, func(o *message) bool { return o.context == context && e.covers(o.envelope) })
		found := m.findMessage(e)
		if i < 0 && found != nil || i >= 0 && found != waiting[i] {
			t.Fatalf("step %d: source %d and tag %d do not find message %d", step, e.source(), e.tag(), i)
		}
		if found != nil {
			m.takeMessage(found)
			waiting = slices.Delete(waiting, i, i+1)
		}
	}
}

func TestAShortUnexpectedMessageTakesAtMost200Bytes(t *testing.T) {
	m := &module{engine: new(progress.Engine), matcher: newMatcher(new(pml.Contexts))}
	var c pml.Comm
	m.Attach(&c)
	live := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	const count = 3<<15 + 1 // the tables have just grown
	before, from := live(), &peer{module: m}
	for tag := range count {
		m.arrive(nil, from, eagerHeader{envelopeOf(c.Context, 0, tag)}.pack(), make([]byte, 32))
	}
	if each := (live() - before) / m.unexpected.keys; each > 200 {
		t.Errorf("each takes %d bytes", each)
	}
	runtime.KeepAlive(m)
}
