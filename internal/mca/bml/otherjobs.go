package bml

import (
	"crypto/rand"
	"errors"
	"fmt"
	"hash/fnv"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// A peer is external if its addresses come from a Contact, and not from the launcher. Every process
// of another job is, and so is a rank of this one that a network library serves. An external peer has a
// record like any other, with two differences:
//
//   - It is served by modules of its own. Those of the job may listen only on loopback, admit only
//     holders of the job's secret, and need not survive a peer's death.
//   - Its record is dropped once nothing needs it, since a server may meet any number of clients.

// Location says where a process is. It has no pointer, so it can be sent as it lies in memory.
type Location struct {
	Proc     pmi.Proc
	Locality uint64 // the same for processes that need no network between them
}

// Contact is what else a process of another job needs in order to reach a rank. It has a field on each line.
type Contact string

// The fields of a Contact.
const (
	hostField    = iota // the number of the rank's host in its own job
	secretField         // admits a peer to this rank, and gives no way into the rest of its job
	addressField        // this one for the range Host, and the next for Network
)

func (c Contact) field(number int) string {
	if fields := strings.Split(string(c), "\n"); number < len(fields) {
		return fields[number]
	}
	return ""
}

// otherJobs is what a rank needs in order to meet them.
type otherJobs struct {
	locality uint64
	secret   string
	// transports holds the module for the peers of the same locality, under Host, and the module for
	// the rest, under Network. Each is opened for the first such peer.
	transports [btl.Network + 1]*transport
	secrets    sync.Map // each Contact's, by Proc; handshakes read it without the engine's lock
}

// External reports whether a process is an external peer.
func (t *Table) External(proc pmi.Proc) bool {
	switch {
	case proc.Job != t.self.Job:
		return true
	case t.serves == btl.Host:
		return t.HostOf(proc) != t.HostOf(t.self)
	}
	return t.serves == btl.Process && proc != t.self
}

func (t *Table) otherJobs() *otherJobs {
	if t.others == nil {
		locality := fnv.New64a()
		fmt.Fprint(locality, t.hostIdentity, os.Geteuid(), forOtherJobs(t.config.Params, t.config.Components, btl.Host) != nil)
		t.others = &otherJobs{locality: locality.Sum64(), secret: rand.Text()}
		t.others.secrets.Store(t.self, t.others.secret)
	}
	return t.others
}

// forOtherJobs returns the best transport of a range that may serve other jobs, or nil.
func forOtherJobs(params *param.Registry, components []*btl.Component, r btl.Range) (best *btl.Component) {
	for _, c := range components {
		if c.Range == r && c.ServesOtherJobs && params.Allows(btl.Name, c.Name) && (best == nil || c.Exclusivity > best.Exclusivity) {
			best = c
		}
	}
	return best
}

// Listen listens on the network where the transport for other jobs would. It returns nothing if
// none may be used. It needs no lock.
func (t *Table) Listen() ([]net.Listener, error) {
	if c := forOtherJobs(t.config.Params, t.config.Components, btl.Network); c != nil {
		return c.Listen(t.config.Params)
	}
	return nil, nil
}

// Locality returns that of the rank's Location, and opens nothing. Only the first call, which
// precedes any communicator that spans jobs, needs the lock.
func (t *Table) Locality() uint64 { return t.otherJobs().locality }

func (o *otherJobs) rangeTo(l Location) btl.Range {
	if l.Locality == o.locality {
		return btl.Host
	}
	return btl.Network
}

// OpenFor opens the transports that some processes need, and returns the Contact to give them.
func (t *Table) OpenFor(locations []Location) (Contact, error) {
	o := t.otherJobs()
	for _, l := range locations {
		if r := o.rangeTo(l); t.External(l.Proc) && o.transports[r] == nil {
			if err := t.openForRange(r); err != nil {
				return "", err
			}
		}
	}
	fields := []string{hostField: strconv.Itoa(t.HostOf(t.self)), secretField: o.secret}
	for _, x := range o.transports[btl.Host:] {
		address := ""
		if x != nil {
			address = x.Address()
		}
		fields = append(fields, address)
	}
	return Contact(strings.Join(fields, "\n")), nil
}

func (t *Table) openForRange(r btl.Range) error {
	o, env := t.others, t.env()
	c := forOtherJobs(env.Params, t.config.Components, r)
	if c == nil {
		c = forOtherJobs(env.Params, t.config.Components, btl.Network)
	}
	if c == nil {
		return errors.New("the btl parameter allows no transport that reaches the other job; add tcp to it")
	}
	env.OtherJobs, env.OneHost, env.Sign = true, r == btl.Host, o.sign
	module, err := c.Open(env)
	if err != nil {
		return cannotRun(c, err)
	}
	o.transports[r] = &transport{Module: module, component: c}
	return nil
}

func (o *otherJobs) sign(listener pmi.Proc, format string, args ...any) []byte {
	value, _ := o.secrets.Load(listener)
	secret, _ := value.(string)
	return pmi.Job{Secret: []byte(secret)}.Sign(format, args...)
}

// all returns the open transports. A nil o has none.
func (o *otherJobs) all() []*transport {
	if o == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(o.transports[:]), func(x *transport) bool { return x == nil })
}

// transportsTo returns the transport that both ends choose. A peer whose Contact has not come can
// only be answered, by whichever transport it has connected to.
func (o *otherJobs) transportsTo(p *Peer) []*transport {
	if p.contact == "" {
		return o.all()
	}
	return []*transport{o.transports[p.reach]}
}

// externalAddress returns that of p's transport, once Add has given p's Contact.
func (p *Peer) externalAddress() string { return p.contact.field(addressField + int(p.reach-btl.Host)) }

// Add follows OpenFor, and takes the Contacts of the same processes. In MPI's terms the rank
// is then connected to those that are external, until Release disconnects them or they end.
func (t *Table) Add(locations []Location, contacts []Contact) {
	for i, l := range locations {
		if t.External(l.Proc) {
			p := t.record(l.Proc)
			p.contact, p.reach, p.joined = contacts[i], t.others.rangeTo(l), true
			t.others.secrets.Store(l.Proc, p.contact.field(secretField))
		}
	}
	t.prune()
}

// HostOf returns the number of a process's host in that process's job.
func (t *Table) HostOf(proc pmi.Proc) int {
	if proc.Job == t.self.Job {
		return t.config.PMI.Job().HostOf(int(proc.Rank))
	}
	if p := t.peers[proc]; p != nil {
		host, _ := strconv.Atoi(p.contact.field(hostField)) // 0 before Add
		return host
	}
	return 0
}

// Hold keeps the records of the processes of a communicator that spans jobs, until Release.
func (t *Table) Hold(procs Procs) {
	for rank := range procs.Size() {
		if proc := procs.Proc(rank); t.External(proc) {
			t.record(proc).holds++
		}
	}
}

// Release undoes Hold. With disconnect, the rank is no longer connected to those of the processes
// that nothing else holds.
func (t *Table) Release(procs Procs, disconnect bool) {
	for rank := range procs.Size() {
		if p := t.peers[procs.Proc(rank)]; p != nil && p.holds > 0 {
			p.holds--
			p.joined = p.joined && (!disconnect || p.holds > 0)
		}
	}
	t.prune()
}

// prune drops the records of external peers that nothing needs. One that has been used stays until
// its connection ends, since the two processes have counted each other's packets. The losses of the
// rank's own job are never forgotten.
func (t *Table) prune() {
	for proc, p := range t.peers {
		if !t.External(proc) || proc.Job == t.self.Job && t.config.PMI.Job().FaultTolerant || p.holds > 0 || p.Err == nil && (p.joined || p.used) {
			continue
		}
		delete(t.peers, proc)
		if t.others != nil {
			t.others.secrets.Delete(proc)
		}
		if t.receiver != nil {
			t.receiver.Forget(p)
		}
	}
	t.failed = slices.DeleteFunc(t.failed, func(p *Peer) bool { return t.peers[p.Proc] != p })
}

// Joined returns the external peers that have not failed, and to which the rank is connected in
// MPI's terms or with which it shares a communicator.
func (t *Table) Joined() (joined []pmi.Proc) {
	if t.others == nil {
		return nil
	}
	for proc, p := range t.peers {
		if p.Err == nil && (p.joined || p.holds > 0) {
			joined = append(joined, proc)
		}
	}
	return joined
}
