package core

import (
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

	// On the receiving rank: the ends that are not paired, oldest first. A freed receive is nil.
	sends     []sendEnd
	receives  []*Partitioned
	waiting   int  // the receives that have been started
	listening bool // a report is expected, which holds comm too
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

func (c *Comm) pairingOf(key pairingKey) *pairing {
	if c.pairings == nil {
		c.pairings = map[pairingKey]*pairing{}
	}
	if c.pairings[key] == nil {
		c.pairings[key] = &pairing{pairingKey: key, comm: c}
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
		g.receives = append(g.receives, p)
	}
}

// start follows the first start of an end.
func (g *pairing) start(p *Partitioned) {
	if !g.sending {
		g.waiting++
		g.pair()
		return
	}
	messages := &g.comm.instance.bootstrap
	messages.send(g.peer, g.reportKey(g.peer), encode(append(g.unreported, sendEnd{p.endInfo(), endStarted})...))
	g.unreported = nil
	messages.irecv(g.peer, answerKey(p.endInfo()), func(body []byte, err error) {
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
		g.receives[slices.Index(g.receives, p)] = nil
		g.pair()
	}
	g.leave()
}

// leave follows the match or the withdrawal of one of this rank's ends.
func (g *pairing) leave() {
	g.unpaired--
	g.release()
}

func (g *pairing) release() {
	if g.unpaired+len(g.unreported)+len(g.sends)+len(g.receives) == 0 && !g.listening && g.comm.pairings[g.pairingKey] == g {
		delete(g.comm.pairings, g.pairingKey)
	}
	g.comm.releaseLocked()
}

// pair makes every pair that is final, and asks for the next report if a started receive is left.
func (g *pairing) pair() {
	in := g.comm.instance
	for i := 0; i < min(len(g.sends), len(g.receives)); {
		send, receive := g.sends[i], g.receives[i]
		started := receive != nil && receive.round != nil
		switch {
		case send.state == endStarted && started:
			take(&g.sends, i)
			in.bootstrap.send(g.peer, answerKey(send.endInfo), encode(receive.endInfo()))
			g.matchReceive(i, send.endInfo, nil)
		case send.state == endFreed && receive == nil:
			take(&g.sends, i)
			take(&g.receives, i)
		case send.state == endFreed && started:
			take(&g.sends, i)
		case send.state == endStarted && receive == nil:
			take(&g.receives, i)
		default:
			i++
		}
	}
	if g.waiting > 0 && !g.listening {
		g.listening = true
		g.comm.holds++
		in.bootstrap.irecv(g.peer, g.reportKey(in.Proc()), g.readReport)
	}
}

func (g *pairing) matchReceive(i int, send endInfo, err error) {
	g.waiting--
	take(&g.receives, i).match(send, err)
	g.leave()
}

func (g *pairing) readReport(body []byte, err error) {
	for err != nil && g.waiting > 0 {
		g.matchReceive(slices.IndexFunc(g.receives, func(p *Partitioned) bool { return p != nil && p.round != nil }), endInfo{}, err)
	}
	for _, change := range decode[sendEnd](body) {
		i := slices.Index(g.sends, sendEnd{change.endInfo, endMade})
		if i < 0 {
			g.sends = append(g.sends, change)
		} else {
			g.sends[i] = change
		}
	}
	g.listening = false
	g.pair()
	g.release()
}
