package core

import (
	"cmp"
	"container/list"
	"slices"
	"strconv"

	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// pairing pairs the partitioned sends and receives of one communicator, peer and tag. Its methods need the lock.
//
// The n-th send that was made belongs with the n-th receive, as the standard says. But where one
// of the two is started and the other was freed with no start, the freed one counts as never made.
// So no pair is final until both ends have started. The receiving rank decides: the sending rank
// reports what has become of its ends whenever it starts one, and gets an answer for each pair.
type pairing struct {
	pairingKey
	comm *Comm
	// unpaired counts this rank's ends that are neither matched nor freed. Each holds comm, so that
	// no later communicator has the same key for its bootstrap messages.
	unpaired int

	unreported []sendEnd // on the sending rank: the changes since its last report

	// On the receiving rank, each end that is not paired is in a candidate or else in a queue, whose ends
	// are all newer. A candidate is the pair that its ends would make as things stand; at least one of
	// them is still endMade. So a change to an end needs a look at only its own candidate.
	candidates      list.List // of *candidate, oldest first
	formed          int       // how many candidates there have been
	sends, receives endQueue
	made            map[endInfo]*unpairedEnd // the sends that are endMade
	waiting         int                      // the receives that have been started
	listening       bool                     // a report is expected, which holds comm too
}

type pairingKey struct {
	peer    pmi.Proc
	tag     int
	sending bool
}

// sendEnd describes a send. Its context tells it from all others that are not freed.
type sendEnd struct {
	endInfo
	state endState
}

type endState int64

const (
	endMade endState = iota
	endStarted
	endFreed
)

// unpairedEnd is a send or a receive, as the receiving rank knows it.
type unpairedEnd struct {
	sendEnd                // of a receive, only the state is set
	receive   *Partitioned // nil for a send, and once it is freed
	candidate *candidate   // nil while it is in a queue
}

type candidate struct {
	send, receive *unpairedEnd
	order         int
	element       *list.Element // nil once it has been dissolved
}

// endQueue holds sends or receives, oldest first.
type endQueue struct {
	ends    list.List // of *unpairedEnd
	settled int       // how many of them have been started or freed
}

// add puts an end behind all others.
func (q *endQueue) add(e *unpairedEnd) {
	q.ends.PushBack(e)
	q.count(e, 1)
}

// putBack undoes pop.
func (q *endQueue) putBack(e *unpairedEnd) {
	q.ends.PushFront(e)
	q.count(e, 1)
}

func (q *endQueue) pop() *unpairedEnd {
	e := q.ends.Remove(q.ends.Front()).(*unpairedEnd)
	q.count(e, -1)
	return e
}

func (q *endQueue) count(e *unpairedEnd, change int) {
	if e.state != endMade {
		q.settled += change
	}
}

// settle notes that an end has been started or freed, and appends its candidate, if any, to changed.
func (q *endQueue) settle(e *unpairedEnd, state endState, changed []*candidate) []*candidate {
	e.state = state
	if e.candidate != nil {
		return append(changed, e.candidate)
	}
	q.settled++
	return changed
}

func (c *Comm) pairingOf(key pairingKey) *pairing {
	if c.pairings == nil {
		c.pairings = map[pairingKey]*pairing{}
	}
	if c.pairings[key] == nil {
		c.pairings[key] = &pairing{pairingKey: key, comm: c, made: map[endInfo]*unpairedEnd{}}
	}
	return c.pairings[key]
}

func (g *pairing) reportKey(receiver pmi.Proc) string {
	return g.comm.keys("partitioned send", g.tag)(receiver)
}

func answerKey(send endInfo) string {
	return "partitioned receive " + strconv.FormatInt(send.context, 10)
}

func (g *pairing) add(p *Partitioned) {
	g.unpaired++
	g.comm.holds++
	if g.sending {
		g.unreported = append(g.unreported, sendEnd{p.endInfo(), endMade})
	} else {
		p.end = &unpairedEnd{receive: p}
		g.receives.add(p.end)
	}
}

// start follows the first start of an end.
func (g *pairing) start(p *Partitioned) {
	if !g.sending {
		g.waiting++
		g.pair(g.receives.settle(p.end, endStarted, nil))
		return
	}
	messages := &g.comm.instance.bootstrap
	messages.send(g.peer, g.reportKey(g.peer), encode(append(g.unreported, sendEnd{p.endInfo(), endStarted})...))
	g.unreported = nil
	messages.irecv(g.comm, g.peer, answerKey(p.endInfo()), func(body []byte, err error) {
		var receive endInfo
		if err == nil {
			receive = decode[endInfo](body)[0]
		}
		p.match(receive, err)
		g.leave()
	})
}

// withdraw takes out an end that was never started.
func (g *pairing) withdraw(p *Partitioned) {
	if g.sending {
		g.unreported = append(g.unreported, sendEnd{p.endInfo(), endFreed})
	} else {
		p.end.receive = nil
		g.pair(g.receives.settle(p.end, endFreed, nil))
	}
	g.leave()
}

// leave follows the match or the withdrawal of one of this rank's ends.
func (g *pairing) leave() {
	g.unpaired--
	g.release()
}

func (g *pairing) release() {
	if g.unpaired+len(g.unreported)+g.candidates.Len()+g.sends.ends.Len()+g.receives.ends.Len() == 0 && !g.listening && g.comm.pairings[g.pairingKey] == g {
		delete(g.comm.pairings, g.pairingKey)
	}
	g.comm.releaseLocked()
}

// pair makes every pair that is final, now that some candidates have changed. It asks for the next report
// if a started receive is left.
func (g *pairing) pair(changed []*candidate) {
	slices.SortFunc(changed, func(a, b *candidate) int { return cmp.Compare(a.order, b.order) })
	for _, c := range changed {
		g.decide(c)
	}
	for g.sends.settled > 0 && g.receives.settled > 0 {
		g.formed++
		c := &candidate{send: g.sends.pop(), receive: g.receives.pop(), order: g.formed}
		c.element, c.send.candidate, c.receive.candidate = g.candidates.PushBack(c), c, c
		g.decide(c)
	}
	if g.waiting > 0 && !g.listening {
		in := g.comm.instance
		g.listening = true
		g.comm.holds++
		in.bootstrap.irecv(g.comm, g.peer, g.reportKey(in.Proc()), g.readReport)
	}
}

// decide ends a candidate if each of its ends has been started or freed.
func (g *pairing) decide(c *candidate) {
	if c.element == nil || c.send.state == endMade || c.receive.state == endMade {
		return
	}
	if c.send.state != c.receive.state {
		// The freed end counts as never made, which gives every later end another partner.
		g.requeueFrom(c.order)
		if c.send.state == endFreed {
			g.sends.pop()
		} else {
			g.receives.pop()
		}
		return
	}
	g.dissolve(c)
	if c.send.state == endStarted {
		g.comm.instance.bootstrap.send(g.peer, answerKey(c.send.endInfo), encode(c.receive.receive.endInfo()))
		g.matchReceive(c.receive.receive, c.send.endInfo, nil)
	}
}

func (g *pairing) dissolve(c *candidate) {
	g.candidates.Remove(c.element)
	c.element, c.send.candidate, c.receive.candidate = nil, nil, nil
}

// requeueFrom dissolves the candidates from an order on, and returns their ends to the queues.
func (g *pairing) requeueFrom(order int) {
	for g.candidates.Len() > 0 {
		c := g.candidates.Back().Value.(*candidate)
		if c.order < order {
			return
		}
		g.dissolve(c)
		g.sends.putBack(c.send)
		g.receives.putBack(c.receive)
	}
}

func (g *pairing) matchReceive(p *Partitioned, send endInfo, err error) {
	g.waiting--
	p.match(send, err)
	g.leave()
}

// failStarted fails the receives that have been started.
func (g *pairing) failStarted(err error) {
	g.requeueFrom(0)
	for range g.receives.ends.Len() {
		e := g.receives.pop()
		if e.state == endStarted {
			g.matchReceive(e.receive, endInfo{}, err)
		} else {
			g.receives.add(e)
		}
	}
}

func (g *pairing) readReport(body []byte, err error) {
	if err != nil {
		g.failStarted(err)
	}
	var changed []*candidate
	for _, change := range decode[sendEnd](body) {
		if e := g.made[change.endInfo]; e != nil {
			delete(g.made, change.endInfo)
			changed = g.sends.settle(e, change.state, changed)
			continue
		}
		e := &unpairedEnd{sendEnd: change}
		if change.state == endMade {
			g.made[change.endInfo] = e
		}
		g.sends.add(e)
	}
	g.listening = false
	g.pair(changed)
	g.release()
}
