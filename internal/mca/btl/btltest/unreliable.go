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
// changes whether it prefers a single copy, and now and then refuses one.
func Unreliable(inner *btl.Component, seed uint64) *btl.Component {
	outer := *inner
	outer.Open = func(env btl.Env) (btl.Module, error) {
		m := &unreliable{
			above:  env,
			random: rand.New(rand.NewPCG(seed, uint64(env.Self.Rank))),
		}
		env.Receiver, env.Failed = m, m.failed
		module, err := inner.Open(env)
		if err != nil {
			return nil, err
		}
		m.Module, m.source = module, env.Engine.Enable(m)
		return m, nil
	}
	return &outer
}

type unreliable struct {
	btl.Module
	btl.NoDirect
	above   btl.Env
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

func (m *unreliable) Reach(peer pmi.Proc, address string) (btl.Endpoint, error) {
	inner, err := m.Module.Reach(peer, address)
	if err != nil {
		return inner, err
	}
	r := &refusing{inner, m}
	e := btl.Endpoint{Sender: r, Limits: inner.Limits}
	e.Limits.PreferSingleCopy, e.Limits.MinRDMA, e.Limits.DeviceRDMA = m.random.IntN(2) == 0, 0, false
	if inner.SingleCopy != nil {
		e.SingleCopy = r
	}
	return e, nil
}

// Packets counts those that are held back as still on their way.
func (m *unreliable) Packets() (sent, received uint64) {
	sent, received = m.Module.Packets()
	return sent, received - uint64(len(m.held))
}

func (m *unreliable) Close() {
	m.source.Release()
	m.Module.Close()
}

func (m *unreliable) Deliver(from pmi.Proc, h btl.Header, payload []byte) {
	m.held = append(m.held, heldPacket{from: from, header: h, payload: bytes.Clone(payload)})
}

func (m *unreliable) Landing(pmi.Proc, btl.Header, int) []byte { return nil }

// failed is not held back in a module for other jobs, since the inner endpoint is freed at once.
func (m *unreliable) failed(peer pmi.Proc, err error) {
	m.held = append(m.held, heldPacket{from: peer, err: err})
	m.above.Engine.Nudge()
	for m.above.OtherJobs && len(m.held) > 0 {
		m.Poll()
	}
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
			m.above.Receiver.Deliver(p.from, p.header, p.payload)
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
	m.above.Engine.Nudge()
	return true
}

type refusing struct {
	inner  btl.Endpoint
	module *unreliable
}

func (e *refusing) Send(h btl.Header, payload []byte) bool {
	return !e.module.refuse() && e.inner.Send(h, payload)
}

func (e *refusing) SendPacked(h btl.Header, n int, p btl.Packer) bool {
	return !e.module.refuse() && e.inner.SendPacked(h, n, p)
}

func (e *refusing) Expose(b []byte) uint64 { return e.inner.SingleCopy.Expose(b) }

func (e *refusing) SuitsExchange(int64) bool { return e.module.random.IntN(2) == 0 }

func (e *refusing) Store(src []byte, exposed uint64, offset int64) error {
	if e.module.random.IntN(32) == 0 {
		return errors.New("the test transport refuses")
	}
	return e.inner.SingleCopy.Store(src, exposed, offset)
}

func (e *refusing) Copy(dst []byte, exposed uint64, offset int64) error {
	if e.module.random.IntN(32) == 0 {
		return errors.New("the test transport refuses")
	}
	return e.inner.SingleCopy.Copy(dst, exposed, offset)
}
