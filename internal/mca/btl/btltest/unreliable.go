package btltest

import (
	"bytes"
	"errors"
	"math/rand/v2"

	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// Unreliable returns a transport that is as awkward as the contract allows. Following the seed,
// it refuses sends that inner has room for, holds back one peer's packets while others pass,
// changes whether it prefers a get, and now and then refuses one.
func Unreliable(inner *btl.Component, seed uint64) *btl.Component {
	outer := *inner
	outer.Open = func(env btl.Env) (btl.Module, error) {
		m := &unreliable{
			above: env.Receiver, engine: env.Engine,
			random: rand.New(rand.NewPCG(seed, uint64(env.PMI.Self().Rank))),
		}
		env.Receiver = m
		var err error
		if m.inner, err = inner.Open(env); err != nil {
			return nil, err
		}
		m.source = env.Engine.Enable(m)
		return m, nil
	}
	return &outer
}

type unreliable struct {
	inner   btl.Module
	above   btl.Receiver
	engine  *progress.Engine
	source  progress.Token
	random  *rand.Rand
	held    []heldPacket // in order of arrival
	refused bool         // since the last attempt to sleep
}

type heldPacket struct {
	from    pmi.Proc
	header  btl.Header
	payload []byte
	err     error // set for the news of a failure
}

func (m *unreliable) Reach(peer pmi.Proc) (btl.Endpoint, error) {
	inner, err := m.inner.Reach(peer)
	if err != nil {
		return nil, err
	}
	e := &refusing{Endpoint: inner, module: m, preferGet: m.random.IntN(2) == 0}
	if getter, ok := inner.(btl.Getter); ok {
		return refusingGetter{e, getter}, nil
	}
	return e, nil
}

func (m *unreliable) Close() {
	m.source.Release()
	m.inner.Close()
}

func (m *unreliable) Deliver(from pmi.Proc, h btl.Header, payload []byte) {
	m.held = append(m.held, heldPacket{from: from, header: h, payload: bytes.Clone(payload)})
}

func (m *unreliable) Landing(pmi.Proc, btl.Header, int) []byte { return nil }

func (m *unreliable) Failed(peer pmi.Proc, err error) {
	m.held = append(m.held, heldPacket{from: peer, err: err})
}

// Poll lets some packets of one peer through.
func (m *unreliable) Poll() bool {
	if len(m.held) == 0 || m.random.IntN(3) == 0 {
		return false
	}
	from, quota := m.held[m.random.IntN(len(m.held))].from, 1+m.random.IntN(len(m.held))
	kept := m.held[:0]
	for _, p := range m.held {
		switch {
		case p.from != from || quota == 0:
			kept = append(kept, p)
			continue
		case p.err != nil:
			m.above.Failed(p.from, p.err)
		default:
			m.above.Deliver(p.from, p.header, p.payload)
			clear(p.payload)
		}
		quota--
	}
	m.held = kept
	return true
}

func (m *unreliable) Arm() bool {
	idle := len(m.held) == 0 && !m.refused
	m.refused = false
	return idle
}

func (m *unreliable) Disarm() {}

func (m *unreliable) refuse() bool {
	if m.random.IntN(4) != 0 {
		return false
	}
	m.refused = true
	m.engine.Nudge()
	return true
}

type refusing struct {
	btl.Endpoint
	module    *unreliable
	preferGet bool
}

func (e *refusing) Send(h btl.Header, payload []byte) bool {
	return !e.module.refuse() && e.Endpoint.Send(h, payload)
}

func (e *refusing) SendPacked(h btl.Header, n int, p btl.Packer) bool {
	return !e.module.refuse() && e.Endpoint.SendPacked(h, n, p)
}

func (e *refusing) Limits() btl.Limits {
	limits := e.Endpoint.Limits()
	limits.PreferGet, limits.MinFetched = e.preferGet, 0
	return limits
}

type refusingGetter struct {
	*refusing
	btl.Getter
}

func (e refusingGetter) Get(dst []byte, exposed uint64, offset int64) error {
	if e.module.random.IntN(32) == 0 {
		return errors.New("the test transport refuses")
	}
	return e.Getter.Get(dst, exposed, offset)
}
