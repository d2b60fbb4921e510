package external

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/mca/mtl"
	published "github.com/covey-mpi/covey/mpi/mca/mtl"
)

// MTL adapts a network, or says what is wrong with its description.
func MTL(c published.Component) (*mtl.Component, error) {
	d, err := describe(mtl.Name, c.Info, c.Open != nil)
	if err != nil {
		return nil, err
	}
	open := func(env mtl.Env) (offer param.Offer[mtl.Module], err error) {
		if env.OneHost && !env.Asked {
			return offer, mtl.ErrOneHost
		}
		given := d.env(env.Params, env.Job, env.Rank)
		module, err := c.Open(given)
		if err != nil {
			return offer, mtl.Decline(err, given.Named)
		}
		n := &network{Module: module, name: c.Name, properties: module.Properties(), address: env.Address, connected: map[int]bool{}}
		if err := checkAddress(n.properties.Address); err != nil {
			module.Close()
			return offer, mtl.Decline(err, true)
		}
		return param.Offer[mtl.Module]{Module: n, Priority: env.Params.Int(d.priority)}, nil
	}
	adapted := mtl.NewComponent(c.Name, open, d.Params...)
	adapted.External = true
	return adapted, nil
}

// maxInject is the longest message that a module is asked to inject.
const maxInject = 8 << 10

// network is an mtl.Module. The engine's lock guards it.
type network struct {
	published.Module
	name       string
	properties published.Properties
	address    func(rank int) ([]byte, error)
	connected  map[int]bool
	events     [16]published.Event
	failures   []string // what the outcomes -1, -2 and so on stand for
}

func (n *network) Properties() mtl.Properties {
	p := mtl.Properties{
		Name: n.name, Address: n.properties.Address, TagBits: min(n.properties.TagBits, 64),
		MaxInject: maxInject, MaxMessage: math.MaxInt64, Descriptor: -1,
	}
	if n.properties.Descriptor > 0 {
		p.Descriptor = n.properties.Descriptor
	}
	return p
}

func (n *network) Connect(rank int) error {
	if n.connected[rank] {
		return nil
	}
	address, err := n.address(rank)
	if err != nil {
		return err
	}
	err = n.Module.Connect(rank, address)
	n.connected[rank] = err == nil
	return n.translate(err)
}

func (n *network) translate(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, published.ErrAgain):
		return mtl.ErrAgain
	}
	return fmt.Errorf("mtl %s: %w", n.name, err)
}

func (n *network) Send(rank int, tag uint64, data []byte, id mtl.ID) error {
	return n.translate(n.Module.Send(rank, tag, data, published.ID(id)))
}

func (n *network) Receive(p mtl.Pattern, data []byte, id mtl.ID) error {
	return n.translate(n.Module.Receive(p.Tag, p.Ignore, data, published.ID(id)))
}

func (n *network) Cancel(id mtl.ID) { n.Module.Cancel(published.ID(id)) }

func (n *network) Peek(p mtl.Pattern, claim bool, id mtl.ID) (mtl.Event, bool, error) {
	message, found := n.Probe(p.Tag, p.Ignore, claim, published.ID(id))
	return mtl.Event{Tag: message.Tag, Size: message.Size}, found, nil
}

func (n *network) Take(data []byte, id mtl.ID) error {
	return n.translate(n.Module.Take(data, published.ID(id)))
}

func (n *network) Poll(events []mtl.Event) (int, error) {
	count, err := n.Module.Poll(n.events[:min(len(events), len(n.events))])
	if err != nil {
		return 0, n.translate(err)
	}
	for i := range count {
		e := &n.events[i]
		events[i] = mtl.Event{ID: mtl.ID(e.ID), Tag: e.Tag, Size: e.Size, Outcome: n.outcome(e)}
	}
	return count, nil
}

func (n *network) outcome(e *published.Event) mtl.Outcome {
	switch {
	case e.Err != nil:
		text := e.Err.Error()
		if !slices.Contains(n.failures, text) {
			n.failures = append(n.failures, text)
		}
		return mtl.Outcome(-1 - slices.Index(n.failures, text))
	case e.Cancelled:
		return mtl.Cancelled
	case e.Truncated:
		return mtl.Truncated
	}
	return mtl.Done
}

func (n *network) Explain(o mtl.Outcome) error {
	return fmt.Errorf("mtl %s: %s", n.name, n.failures[-1-o])
}
