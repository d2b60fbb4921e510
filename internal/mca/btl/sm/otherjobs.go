package sm

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/covey-mpi/covey/internal/base/shm"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// otherJobs is the btl.Module for processes of other jobs, which come and go. Each writes to a segment
// of its own, so one that dies in mid-packet blocks no other, and all that it used is freed when it ends.
type otherJobs struct {
	btl.Immediate
	env      btl.Env
	socket   string
	listener shm.Listener
	stop     context.CancelFunc
	byPeer   map[pmi.Proc]*dedicated
}

func openForOtherJobs(env btl.Env) (btl.Module, error) {
	socket := "sm/" + rand.Text()
	listener, err := shm.Listen(socket)
	if err != nil {
		return nil, err
	}
	alive, stop := context.WithCancel(context.Background())
	o := &otherJobs{env: env, socket: socket, listener: listener, stop: stop, byPeer: map[pmi.Proc]*dedicated{}}
	go serve(alive, &o.env, listener, o.moduleFor)
	return o, nil
}

func (o *otherJobs) Address() string { return o.socket }

func (o *otherJobs) Reach(peer pmi.Proc, address string) (btl.Endpoint, error) {
	if address == "" && o.byPeer[peer] == nil {
		return btl.Endpoint{}, btl.ErrNeedsAddress
	}
	m, err := o.moduleFor(peer)
	if err != nil {
		return btl.Endpoint{}, err
	}
	endpoint, err := m.reach(peer, address)
	if err != nil && !errors.Is(err, btl.ErrPending) {
		o.byPeer[peer].close()
	}
	endpoint.Slots = nil // they would go when the peer ends
	return endpoint, err
}

func (o *otherJobs) moduleFor(peer pmi.Proc) (*module, error) {
	if d := o.byPeer[peer]; d != nil {
		return d.module, nil
	}
	d, env := &dedicated{owner: o, peer: peer}, o.env
	env.Failed = func(_ pmi.Proc, err error) {
		d.failure = err
		env.Engine.Nudge()
	}
	m, err := newModule(env, 1)
	if err != nil {
		return nil, err
	}
	d.module, o.byPeer[peer] = m, d
	m.source = env.Engine.Enable(d)
	return m, nil
}

func (o *otherJobs) Close() {
	o.stop()
	o.listener.Close()
	for _, d := range o.byPeer {
		d.close()
	}
}

// dedicated is a module with one peer. It holds back the peer's failure until its packets have been delivered.
type dedicated struct {
	*module
	owner   *otherJobs
	peer    pmi.Proc
	failure error
}

func (d *dedicated) Poll() bool {
	if worked := d.module.Poll(); worked || d.failure == nil {
		return worked
	}
	d.owner.env.Failed(d.peer, d.failure)
	d.close()
	return true
}

func (d *dedicated) Arm() bool { return d.module.Arm() && d.failure == nil }

func (d *dedicated) close() {
	delete(d.owner.byPeer, d.peer)
	d.Close()
}
