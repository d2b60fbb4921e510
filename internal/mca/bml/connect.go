package bml

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// attempt is a connection in the making. The transports are tried best first, and the attempt waits
// whenever the first of the untried ones needs an address or has said btl.ErrPending.
type attempt struct {
	untried   []*transport
	contact   Contact  // of an external peer, if the Directory has it
	address   string   // the peer's, for the first of those; "" until it has been asked for
	lookingUp bool     // that address is being fetched
	refused   bool     // a transport has found that the peer no longer listens
	reasons   []string // why the transports before it declined
	waiting   []func() // called from a poll once the attempt has ended
}

// Connect starts to connect to a peer, unless that has been done. The attempt ends, now or in the
// background, with p.Endpoint or p.Err set. If it ends in the background, the engine then polls
// all its sources again before it sleeps.
func (t *Table) Connect(p *Peer) {
	if p.Connected() || p.Err != nil || p.attempt != nil || t.failure != nil {
		return
	}
	if t.jobFinalized(p.Proc) {
		t.recordFailure(p, ErrFinalized)
		return
	}
	p.attempt = &attempt{untried: t.transports}
	t.connecting++
	if t.External(p.Proc) {
		t.routeExternal(p)
	}
	t.advance(p)
	if p.attempt != nil {
		p.attempt.waiting = append(p.attempt.waiting, func() {}) // any callback brings that poll
	}
}

// ConnectAll connects to processes of the rank's own job, and calls done, now or from a poll, once
// each is connected or has failed. It passes over those that are external.
func (t *Table) ConnectAll(procs Procs, done func(error)) {
	if t.serves == btl.Process {
		done(nil)
		return
	}
	var first error
	left := procs.Size() + 1
	ended := func(err error) {
		first = cmp.Or(first, err)
		left--
		if left == 0 {
			done(first)
		}
	}
	for rank := range procs.Size() {
		if t.serves == btl.Host && t.External(procs.Proc(rank)) {
			ended(nil)
			continue
		}
		p := t.Peer(procs.Proc(rank))
		t.Connect(p)
		if p.attempt == nil {
			ended(p.Err)
		} else {
			p.attempt.waiting = append(p.attempt.waiting, func() { ended(p.Err) })
		}
	}
	ended(t.failure)
}

// advance tries transports until the attempt ends or has to wait.
func (t *Table) advance(p *Peer) {
	for a := p.attempt; len(a.untried) > 0; {
		x := a.untried[0]
		p.Transport = cmp.Or(x.component.Extends, x.component.Name)
		endpoint, err := x.Reach(p.Proc, a.address)
		switch {
		case err == nil:
			p.Endpoint = endpoint
			t.endAttempt(p)
			return
		case errors.Is(err, btl.ErrPending):
			return
		case !errors.Is(err, btl.ErrNeedsAddress) || a.address != "":
			a.skip(err)
		case a.contact != nil:
			a.setAddress(a.contact.address(t.rangeTo(a.contact)), nil)
		case t.External(p.Proc):
			a.skip(errNotConnected)
		default:
			t.lookUp(p, x.key)
			return
		}
	}
	reasons := cmp.Or(strings.Join(p.attempt.reasons, "; "), errNotConnected.Error())
	advice := "check the btl parameter"
	if p.attempt.refused {
		advice = "it refuses connections, so it has probably ended"
	}
	t.broken(p, fmt.Errorf("no transport reaches it; %s [%s]", advice, reasons))
}

var errNotConnected = errors.New("the two jobs are not connected")

// skip goes on to the next transport.
func (a *attempt) skip(reason error) {
	a.refused = a.refused || errors.Is(reason, syscall.ECONNREFUSED)
	a.reasons = append(a.reasons, fmt.Sprintf("%s: %v", a.untried[0].component.Name, reason))
	a.untried, a.address = a.untried[1:], ""
}

// setAddress takes the outcome of looking for the peer's address.
func (a *attempt) setAddress(address string, err error) {
	switch {
	case err != nil:
		a.skip(err)
	case address == "":
		a.skip(fmt.Errorf("it has not opened %s", a.untried[0].component.Name))
	default:
		a.address = address
	}
}

// lookUp fetches an address from the launcher without the lock, and then goes on with the attempt.
func (t *Table) lookUp(p *Peer, key string) {
	a := p.attempt
	a.lookingUp = true
	t.lookups++
	go func() {
		address, err := t.config.PMI.Get(p.Proc, key)
		t.config.Engine.Lock()
		defer t.config.Engine.Unlock()
		if p.attempt == a { // or else the peer has failed, or the table has closed
			a.lookingUp = false
			a.setAddress(address, err)
			t.advance(p)
		}
		t.lookups--
		t.lookedUp.Broadcast()
	}()
}

// AwaitLookups returns once no address is being fetched, and lets go of the lock meanwhile. Some
// launchers answer nothing for a rank that is in a fence or has finalized.
func (t *Table) AwaitLookups() {
	for t.lookups > 0 {
		t.lookedUp.Wait()
	}
}

// ready is btl.Env.Ready.
func (t *Table) ready(proc pmi.Proc) {
	if p := t.peers[proc]; p != nil && p.attempt != nil && !p.attempt.lookingUp {
		t.advance(p)
	}
}

func (t *Table) endAttempt(p *Peer) {
	if p.attempt == nil {
		return
	}
	for _, f := range p.attempt.waiting {
		t.later(f)
	}
	p.attempt = nil
	t.connecting--
}
