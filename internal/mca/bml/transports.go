package bml

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/covey-mpi/covey/internal/base/descriptor"
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// transport is an open module.
type transport struct {
	btl.Module
	component *btl.Component
	key       string // under which its address is published
}

// Open opens the transports that the job needs or the user named, and publishes their addresses.
// It is called before the job's first fence.
func (t *Table) Open(r Receiver) error { return t.open(r, btl.Network) }

// OpenForHost is Open for a rank whose job reaches other hosts without transports. The table treats the
// ranks there as it does processes of other jobs.
func (t *Table) OpenForHost(r Receiver) error { return t.open(r, btl.Host) }

// OpenLate is Open for a rank whose job has started without transports. It is too late to publish
// addresses, so the table then treats all the job's other ranks so.
func (t *Table) OpenLate(r Receiver) error { return t.open(r, btl.Process) }

// MayServeHost reports whether the btl parameter allows the transports that OpenForHost needs.
func (t *Table) MayServeHost() bool {
	params := t.config.Params
	allows := func(r btl.Range) bool {
		return slices.ContainsFunc(t.config.Components, func(c *btl.Component) bool {
			return c.Range == r && (c.Extends == "" && params.Allows(btl.Name, c.Name) || params.Names(btl.Name, c.Name))
		})
	}
	return allows(btl.Process) && allows(btl.Host)
}

// IsOpen reports whether a messaging layer uses the table's transports.
func (t *Table) IsOpen() bool { return t.receiver != nil }

func (t *Table) env() btl.Env {
	c, job := &t.config, t.config.PMI.Job()
	return btl.Env{
		Params: c.Params, Engine: c.Engine, Self: t.self, Job: job, Threads: c.Threads, OneHost: job.OneHost(),
		Receiver: t.receiver, Ready: t.ready, Failed: t.Fail,
		Sign: func(_ pmi.Proc, format string, args ...any) []byte { return job.Sign(format, args...) },
	}
}

func (t *Table) open(r Receiver, serves btl.Range) error {
	t.receiver, t.serves = r, serves
	components := slices.DeleteFunc(slices.Clone(t.config.Components), func(c *btl.Component) bool { return c.Range > serves })
	o := opening{env: t.env(), components: components, results: map[string]opened{}}
	o.needed, o.nearest = o.neededRange()
	o.needed = min(o.needed, serves)
	offers, err := param.Rank(o.env.Params, btl.Name, components, func(c *btl.Component, _ bool) (param.Offer[*transport], error) {
		module, err := o.open(c)
		return param.Offer[*transport]{Module: &transport{module, c, btl.Name + "." + c.Name}, Priority: c.Rank(o.env.Params)}, err
	})
	for _, offer := range offers {
		t.transports = append(t.transports, offer.Module)
	}
	served := slices.ContainsFunc(t.transports, func(x *transport) bool { return x.component.Range >= o.needed })
	if !served && o.refusal != nil {
		err = o.refusal
	}
	for _, x := range t.transports {
		if address := x.Address(); address != "" && err == nil {
			err = t.config.PMI.Put(x.key, address)
		}
	}
	if err != nil {
		t.Close()
	}
	return err
}

// opening is the state of one call of Table.open.
type opening struct {
	env        btl.Env
	components []*btl.Component
	needed     btl.Range
	nearest    int // the highest exclusivity within that range, if it is not Network
	results    map[string]opened
	refusal    error // of a transport that would have served the needed range
}

type opened struct {
	module btl.Module
	err    error
}

// neededRange keeps a job on one host off the network.
func (o *opening) neededRange() (needed btl.Range, exclusivity int) {
	if o.env.Job.Size == 1 {
		return btl.Process, math.MaxInt
	}
	needed = btl.Network
	for _, c := range o.components {
		if o.env.OneHost && c.Range == btl.Host && c.Extends == "" && o.env.Params.Allows(btl.Name, c.Name) {
			needed, exclusivity = btl.Host, max(exclusivity, c.Exclusivity)
		}
	}
	return needed, exclusivity
}

// open opens a component once, whether it is first asked for by itself or as the base of another.
func (o *opening) open(c *btl.Component) (btl.Module, error) {
	result, done := o.results[c.Name]
	if !done {
		result.module, result.err = o.tryOpen(c)
		o.results[c.Name] = result
	}
	return result.module, result.err
}

func (o *opening) tryOpen(c *btl.Component) (btl.Module, error) {
	env, named := o.env, o.env.Params.Names(btl.Name, c.Name)
	if c.Range > o.needed && c.Rank(env.Params) < o.nearest && !named {
		return nil, errors.New("every rank is within reach of a nearer transport")
	}
	for _, base := range o.components {
		if base.Name == c.Extends && env.Params.Allows(btl.Name, base.Name) {
			env.Base, _ = o.open(base) // its own turn reports its error
		}
	}
	if c.Extends != "" && env.Base == nil && !named {
		return nil, fmt.Errorf("it adds to %s, which is not in use", c.Extends)
	}
	module, err := c.Open(env)
	if err == nil {
		return module, nil
	}
	if c.Range >= o.needed && c.Extends == "" {
		o.refusal = cannotRun(c, err)
	}
	return nil, err
}

func cannotRun(c *btl.Component, err error) error {
	return fmt.Errorf("btl %s cannot run: %w", c.Name, descriptor.Explain(err))
}

// Packets adds up the transports' counts. It leaves out those that serve other jobs, whose packets
// never balance within this one.
func (t *Table) Packets() (sent, received uint64) {
	for _, x := range t.transports {
		taken, delivered := x.Packets()
		sent, received = sent+taken, received+delivered
	}
	return sent, received
}

// Drained reports whether every packet that was sent within the job would arrive if the process exited now.
func (t *Table) Drained() bool {
	return !slices.ContainsFunc(t.transports, func(x *transport) bool { return !x.Drained() })
}

// Close undoes any of the ways to open the table.
func (t *Table) Close() {
	for _, p := range t.peers {
		p.Endpoint = btl.Endpoint{}
		t.endAttempt(p)
	}
	t.runCallbacks()
	for _, x := range slices.Concat(t.transports, t.others.all()) {
		x.Close()
	}
	t.receiver, t.transports, t.serves = nil, nil, btl.Process
}
