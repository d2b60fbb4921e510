package bml

import (
	"crypto/rand"
	"errors"
	"fmt"
	"hash/fnv"
	"net"
	"os"
	"slices"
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

// Directory is what the layer above knows of other jobs.
type Directory interface {
	// Contact returns that of an external peer, or nil if the rank is not connected to it in MPI's terms.
	Contact(proc pmi.Proc) Contact
	// Finalized reports whether all ranks of another job are known to have finalized.
	Finalized(job uint32) bool
}

// otherJobs is what a rank needs in order to meet them.
type otherJobs struct {
	secret [secretSize]byte
	// transports holds the module for the peers of the same locality, under Host, and the module for
	// the rest, under Network. Each is opened on first need.
	transports [btl.Network + 1]*transport
	secrets    sync.Map // of the rank and the peers that it has dialled, by Proc; handshakes read it without the engine's lock
}

// External reports whether a process is an external peer.
func (t *Table) External(proc pmi.Proc) bool {
	switch {
	case proc.Job != t.self.Job:
		return true
	case t.serves == btl.Host:
		return t.hostOf(proc) != t.hostOf(t.self)
	}
	return t.serves == btl.Process && proc != t.self
}

// ServesJob reports whether no rank of this job is external.
func (t *Table) ServesJob() bool { return t.serves == btl.Network }

func (t *Table) hostOf(proc pmi.Proc) int { return t.config.PMI.Job().HostOf(int(proc.Rank)) }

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

// Locality returns a number that is the same for processes that need no network between them. It needs no lock.
func (t *Table) Locality() uint64 { return t.locality }

func localityOf(config Config) uint64 {
	hash := fnv.New64a()
	fmt.Fprint(hash, pmi.HostIdentity(), os.Geteuid(), forOtherJobs(config.Params, config.Components, btl.Host) != nil)
	return hash.Sum64()
}

func (t *Table) rangeTo(c Contact) btl.Range {
	if c.locality() == t.locality {
		return btl.Host
	}
	return btl.Network
}

// OpenExternal opens the transports for external peers, and returns the Contact to give them. The rank
// listens on the network only if some of them may have another Locality.
func (t *Table) OpenExternal(network bool) (Contact, error) {
	if t.others == nil {
		t.others = &otherJobs{}
		rand.Read(t.others.secret[:])
		t.others.secrets.Store(t.self, t.others.secret)
	}
	var addresses []string
	for _, r := range []btl.Range{btl.Host, btl.Network} {
		if t.others.transports[r] == nil && (r == btl.Host || network) {
			if err := t.openForRange(r); err != nil {
				return nil, err
			}
		}
		if x := t.others.transports[r]; x != nil {
			addresses = append(addresses, x.Address())
		}
	}
	return newContact(t.locality, t.hostOf(t.self), t.others.secret, addresses), nil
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
	secret, _ := value.([secretSize]byte)
	return pmi.Job{Secret: secret[:]}.Sign(format, args...)
}

// all returns the open transports. A nil o has none.
func (o *otherJobs) all() []*transport {
	if o == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(o.transports[:]), func(x *transport) bool { return x == nil })
}

// routeExternal gives a new attempt the transport that both ends choose. A peer with no Contact can
// only be answered, by whichever transport it has connected to.
func (t *Table) routeExternal(p *Peer) {
	a := p.attempt
	a.untried = t.others.all()
	if t.others != nil {
		a.contact = t.config.Directory.Contact(p.Proc)
	}
	if a.contact != nil {
		a.untried = []*transport{t.others.transports[t.rangeTo(a.contact)]}
		t.others.secrets.Store(p.Proc, a.contact.secret())
	}
}

// Used returns the external peers that the rank has used, and that have not failed.
func (t *Table) Used() (procs []pmi.Proc) {
	if t.others == nil {
		return nil
	}
	for proc, p := range t.peers {
		if p.used && p.Err == nil && t.External(proc) {
			procs = append(procs, proc)
		}
	}
	return procs
}

// Prune drops the records of external peers that nothing needs. One that has been used stays until
// its connection ends, since the two processes have counted each other's packets. The losses of the
// rank's own job are never forgotten.
func (t *Table) Prune(needed func(pmi.Proc) bool) {
	for proc, p := range t.peers {
		open := p.Err == nil && p.used || p.parting.Held()
		if open || !t.External(proc) || proc.Job == t.self.Job && t.config.PMI.Job().FaultTolerant || needed(proc) {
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
