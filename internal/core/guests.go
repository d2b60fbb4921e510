package core

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/group"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/rte/ports"
)

// abroad is a rank's dealings with other jobs, whose processes are its guests. It needs the lock.
type abroad struct {
	env     pml.Env
	layers  []*pml.Component
	environ []string
	alive   context.Context // it ends when the rank fails or closes
	end     context.CancelCauseFunc

	hosting   pml.Hosting // nil until the first guest
	waits     int         // calls that wait for something outside the job
	left      bool
	parent    *Comm
	ports     map[string]*ports.Port
	names     ports.Names // these two serve a rank that has no mpirun
	launchers map[*ports.Launcher]bool
}

func (a *abroad) init(config *Config, env pml.Env) {
	a.env, a.layers, a.environ = env, config.Components.PML, config.Environ
	a.ports, a.launchers = map[string]*ports.Port{}, map[*ports.Launcher]bool{}
	a.alive, a.end = context.WithCancelCause(context.Background())
}

// close ends the calls that wait, and withdraws the rank's ports and names.
func (a *abroad) close(cause error) {
	if a.end != nil {
		a.end(cause)
		a.names.Close()
	}
}

// Outside reports whether something outside the job may yet end a wait of this rank. It needs the lock.
func (in *Instance) Outside() bool {
	return in.abroad.waits > 0 || in.abroad.hosting != nil && in.abroad.hosting.Guests()
}

// awaitOutside serves the rank's peers while f runs on another goroutine. It needs the lock.
func (in *Instance) awaitOutside(f func() error) error {
	r := in.joins.Pending()
	in.abroad.waits++
	go func() {
		err := f()
		in.engine.Lock()
		defer in.engine.Unlock()
		in.abroad.waits--
		r.Fail(err)
	}()
	r.Await()
	_, err := r.Finish()
	return err
}

// Leave is a rank's last word to other jobs. It serves those that are connected until they have
// all that it has sent, and lets those that it has spawned outlive it. First it runs the finalizers.
func (in *Instance) Leave() error {
	in.runFinalizers()
	in.engine.Lock()
	defer in.engine.Unlock()
	in.abroad.left = true
	for launcher := range in.abroad.launchers {
		launcher.Spare()
	}
	if in.abroad.hosting == nil {
		return nil
	}
	r := in.abroad.hosting.Leave()
	r.Await()
	_, err := r.Finish()
	return err
}

// part disconnects the ranks of several jobs. The first barrier empties their queues, so that the
// second leaves at once and a rank may then exit. One that has finalized instead has parted too.
func (c *Comm) part() error {
	for range 2 {
		if err := c.Collective(&coll.Call{Shape: coll.Shape{Operation: coll.Barrier}}); err != nil && !errors.Is(err, pml.ErrLeft) {
			return err
		}
	}
	c.instance.engine.Lock()
	defer c.unlock()
	c.parted = true
	return nil
}

// host returns the messaging layer for guests, which it adds to one that cannot have any.
func (in *Instance) host() (pml.Hosting, error) {
	a := &in.abroad
	if a.hosting == nil {
		a.hosting, _ = pml.As[pml.Hosting](in.pml)
	}
	if a.hosting != nil {
		return a.hosting, nil
	}
	i := slices.IndexFunc(a.layers, func(c *pml.Component) bool { return c.Annex != nil })
	if i < 0 {
		return nil, errs.New(errs.UnsupportedOperation, "no pml component reaches other jobs")
	}
	both, err := a.layers[i].Annex(a.env, in.pml)
	if err != nil {
		return nil, err
	}
	in.pml, a.hosting = both, both.(pml.Hosting)
	in.colls.Use(both)
	return a.hosting, nil
}

// introduction is what a rank tells the ranks of both sides of a bridge between jobs.
type introduction struct {
	btl.Card
	Dialect string
	Refusal string `json:",omitempty"`
}

// introduce has the ranks of a new intercommunicator learn each other's cards. They say where
// they are first, so that nobody listens on the network for a guest on its own host.
func (c *Comm) introduce(fresh *Comm, leader int, swap swapper) error {
	in := c.instance
	mine := btl.Card{Proc: in.Proc()}
	hosting, err := in.host()
	if err == nil {
		hosting.Expect(&in.post.comm.p, &fresh.p, &fresh.union.p)
		mine.Place = hosting.Doors().Place()
	}
	cards, err := c.swapCards(leader, swap, mine, err)
	if err != nil {
		return err
	}
	mine, err = hosting.Welcome(cards)
	if cards, err = c.swapCards(leader, swap, mine, err); err == nil {
		hosting.Meet(cards)
	}
	return err
}

// swapCards gives each rank of both sides the cards of all, or an error if any has a refusal.
func (c *Comm) swapCards(leader int, swap swapper, card btl.Card, refusal error) ([]btl.Card, error) {
	mine := introduction{Card: card, Dialect: c.instance.dialect()}
	if refusal != nil {
		mine.Refusal = refusal.Error()
	}
	text, _ := json.Marshal(mine) // its type allows no error
	local, err := c.shareText(text)
	if err != nil {
		return nil, err
	}
	remote, err := c.relay(leader, swap, local)
	if err != nil {
		return nil, err
	}
	var cards []btl.Card
	for all := json.NewDecoder(bytes.NewReader(append(local, remote...))); all.More(); {
		var theirs introduction
		switch err := all.Decode(&theirs); {
		case err != nil || theirs.Dialect != mine.Dialect:
			return nil, errs.New(errs.Other, "the jobs cannot exchange messages: this one speaks %q, and the other %q", mine.Dialect, theirs.Dialect)
		case theirs.Refusal != "":
			return nil, errs.New(errs.Other, "the jobs cannot be connected: %s", theirs.Refusal)
		}
		cards = append(cards, theirs.Card)
	}
	return cards, nil
}

// dialect names what ranks must share in order to work together, as those of one job do.
func (in *Instance) dialect() string {
	text := pmi.Dialect()
	for _, entry := range in.params.Entries() {
		value := in.params.Value(entry.Param)
		if strings.HasPrefix(entry.Name, coll.Name) && !strings.HasSuffix(entry.Name, "_verbose") && value.Text != entry.Default {
			text += ", " + entry.Name + "=" + value.Text
		}
	}
	return text
}

// shareText gives each rank the texts of all, with spaces between.
func (c *Comm) shareText(mine []byte) ([]byte, error) {
	lengths, err := share(c, int64(len(mine)))
	if err != nil {
		return nil, err
	}
	width := int(slices.Max(lengths))
	all := bytes.Repeat([]byte(" "), width*c.Size())
	own := all[width*c.Rank():][:width]
	copy(own, mine)
	return all, c.run(&coll.Call{Shape: coll.Shape{Operation: coll.Allgather, Bytes: int64(width)}, Send: datatype.Bytes(own), Recv: datatype.Bytes(all)})
}

// spanningParticipants returns the ranks of a communicator that spans jobs. No two jobs share a host in it,
// since that is what all of its ranks are sure to agree on.
func (c *Comm) spanningParticipants() coll.Participants {
	in, numbers := c.instance, map[pmi.Proc]int{}
	return coll.Participants{Size: c.Size(), Hosts: coll.HostsOf(c.Size(), func(rank int) int {
		proc := c.p.Peers.Proc(rank)
		card, _ := in.abroad.hosting.Doors().Card(proc)
		if proc.Job == in.Proc().Job {
			card.Host = in.Job().HostOf(int(proc.Rank))
		}
		host := pmi.Proc{Job: proc.Job, Rank: uint32(card.Host)}
		if _, seen := numbers[host]; !seen {
			numbers[host] = len(numbers)
		}
		return numbers[host]
	})}
}

// whileAlive takes over a receive whose communicator does not hold its sender, a guest, and
// returns one that fails if that guest ends first.
func (in *Instance) whileAlive(guest pmi.Proc, receive *request.Request) *request.Request {
	if receive.Done() {
		return receive
	}
	watch := in.newComm()
	watch.p.Peers, watch.p.Spans = group.Range(guest, 1), true
	var gone error
	probe := in.pml.Iprobe(&watch.p, 0, 0, nil) // nothing matches it
	in.joins.After(probe, func(err error) error {
		if probe, gone = nil, err; err != nil && receive != nil {
			return receive.Cancel()
		}
		return nil
	}).Detach()
	return in.joins.After(receive, func(err error) error {
		err, receive = cmp.Or(gone, err), nil
		if probe != nil {
			_ = probe.Cancel() // a probe always can be
		}
		watch.release()
		return err
	})
}
