package pml_test

import (
	"bytes"
	"errors"
	"slices"
	"sync"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/mca/mtl"
)

// memoryNetwork is an mtl for ranks in one process, so that cm is tested in every build.
type memoryNetwork struct {
	properties mtl.Properties

	mu    sync.Mutex // guards every endpoint
	ranks map[int]*memoryEndpoint
}

// inMemory returns a setup over a network with these properties.
func inMemory(name string, properties mtl.Properties) setup {
	properties.Name, properties.Descriptor = name, -1
	return setup{name: name, params: []string{"pml=cm"}, network: func() *mtl.Component {
		n := &memoryNetwork{properties: properties, ranks: map[int]*memoryEndpoint{}}
		return mtl.NewComponent("ofi", func(env mtl.Env) (param.Offer[mtl.Module], error) {
			n.mu.Lock()
			defer n.mu.Unlock()
			n.ranks[env.Rank] = &memoryEndpoint{memoryNetwork: n, rank: env.Rank, claimed: map[mtl.ID]memoryMessage{}}
			return param.Offer[mtl.Module]{Module: n.ranks[env.Rank], Priority: 25}, nil
		})
	}}
}

type memoryEndpoint struct {
	*memoryNetwork
	rank       int
	sends      int
	posted     []memoryReceive
	unexpected []memoryMessage
	claimed    map[mtl.ID]memoryMessage
	events     []mtl.Event
}

type memoryMessage struct {
	mtl.Event
	data []byte
}

type memoryReceive struct {
	mtl.Pattern
	data []byte
	id   mtl.ID
}

func (m memoryMessage) matches(p mtl.Pattern) bool {
	return p.Overlaps(mtl.Pattern{Tag: m.Tag, From: m.From})
}

func (e *memoryEndpoint) Properties() mtl.Properties {
	p := e.properties
	p.SendMarked = e.sendMarked
	return p
}

func (*memoryEndpoint) Connect(int) error         { return nil }
func (*memoryEndpoint) Explain(mtl.Outcome) error { return errors.ErrUnsupported }
func (*memoryEndpoint) Close()                    {}

// transmit reports false now and then, as a library does that has no room.
func (e *memoryEndpoint) transmit(rank int, tag uint64, mark uint32, data []byte) bool {
	p := &e.properties
	require(tag>>p.TagBits == 0 && mark>>p.MarkBits == 0 && int64(len(data)) <= p.MaxMessage, "tag %#x, mark %#x, %d bytes", tag, mark, len(data))
	e.sends++
	if e.sends%7 == 0 {
		return false
	}
	m, to := memoryMessage{mtl.Event{Tag: tag, Size: int64(len(data)), Mark: mark}, bytes.Clone(data)}, e.ranks[rank]
	if p.Directed || mark != 0 {
		m.From = mtl.SenderOf(e.rank)
	}
	if i := slices.IndexFunc(to.posted, func(r memoryReceive) bool { return m.matches(r.Pattern) }); i >= 0 {
		r := take(&to.posted, i)
		to.deliver(m, r.data, r.id)
	} else {
		to.unexpected = append(to.unexpected, m)
	}
	return true
}

func (e *memoryEndpoint) deliver(m memoryMessage, data []byte, id mtl.ID) {
	m.ID, m.Size = id, int64(copy(data, m.data))
	if len(m.data) > len(data) {
		m.Outcome = mtl.Truncated
	}
	e.events = append(e.events, m.Event)
}

func (e *memoryEndpoint) Inject(rank int, tag uint64, data []byte) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.transmit(rank, tag, 0, data)
}

func (e *memoryEndpoint) Send(rank int, tag uint64, data []byte, id mtl.ID) error {
	return e.sendMarked(rank, tag, 0, data, id)
}

func (e *memoryEndpoint) sendMarked(rank int, tag uint64, mark uint32, data []byte, id mtl.ID) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.transmit(rank, tag, mark, data) {
		return mtl.ErrAgain
	}
	e.events = append(e.events, mtl.Event{ID: id})
	return nil
}

// find returns the oldest message that matches p. With claim, it leaves matching.
func (e *memoryEndpoint) find(p mtl.Pattern, claim bool) (memoryMessage, bool) {
	require(e.properties.Directed || p.From == mtl.Anyone, "a pattern names a sender")
	i := slices.IndexFunc(e.unexpected, func(m memoryMessage) bool { return m.matches(p) })
	if i < 0 {
		return memoryMessage{}, false
	}
	m := e.unexpected[i]
	if claim {
		copy(e.unexpected[1:], e.unexpected[:i])
		e.unexpected = e.unexpected[1:]
	}
	return m, true
}

func (e *memoryEndpoint) Receive(p mtl.Pattern, data []byte, id mtl.ID) error {
	const room = 1024
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.posted) == room {
		return mtl.ErrAgain
	}
	if m, found := e.find(p, true); found {
		e.deliver(m, data, id)
	} else {
		e.posted = append(e.posted, memoryReceive{p, data, id})
	}
	return nil
}

func (e *memoryEndpoint) Cancel(id mtl.ID) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if i := slices.IndexFunc(e.posted, func(r memoryReceive) bool { return r.id == id }); i >= 0 {
		take(&e.posted, i)
		e.events = append(e.events, mtl.Event{ID: id, Outcome: mtl.Cancelled})
	}
}

func (e *memoryEndpoint) Peek(p mtl.Pattern, claim bool, id mtl.ID) (mtl.Event, bool, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	m, found := e.find(p, claim)
	if found && claim {
		e.claimed[id] = m
	}
	return m.Event, found, nil
}

func (e *memoryEndpoint) Take(data []byte, id mtl.ID) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.deliver(e.claimed[id], data, id)
	delete(e.claimed, id)
	return nil
}

func (e *memoryEndpoint) Poll(events []mtl.Event) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	n := copy(events, e.events)
	e.events = e.events[n:]
	return n, nil
}

func (e *memoryEndpoint) Arm() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(e.events) == 0
}
