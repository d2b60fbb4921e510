// Package sm is the transport between processes on one host, through shared memory.
//
// Each rank owns one nameless segment that its peers write to (layout.go), so memory grows with
// the number of ranks and a sender depends on nobody but its receiver. Two ranks swap segments
// and doorbells over a local socket when one first needs the other (link.go).
package sm

import (
	"fmt"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/base/shm"
	"github.com/covey-mpi/covey/internal/base/simd"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

const maxFragment = 128 << 10 // a power of two that a cell's length can hold

// aliased returns p under its own name and its old one, with vader for sm.
func aliased(name string, p param.Param) *param.Param {
	p.Name, p.Synonyms = "btl_sm_"+name, []param.Synonym{{Name: "btl_vader_" + name}}
	return &p
}

var (
	eagerLimit = aliased("eager_limit", param.Param{
		Type: param.Size, Default: "64k", Max: 1 << 30, Level: param.TunerBasic,
		Help: "The longest message that is sent before its receive is posted.",
	})
	maxSendSize = aliased("max_send_size", param.Param{
		Type: param.Size, Default: "32k", Min: 1 << 10, Max: 1 << 30, Level: param.TunerBasic,
		Help: "The longest fragment of a long message. A quarter of the receiver's pool, and 128k, cap it.",
	})
	poolSize = aliased("pool_size", param.Param{
		Type: param.Size, Default: "256k", Min: 16 << 10, Max: 16 << 20, Level: param.TunerDetail,
		Help: "Bytes of payload that each of a rank's inbound queues holds, rounded up to a power of two.",
	})
	ringCount = aliased("fbox_max", param.Param{
		Type: param.Size, Default: "8", Max: 64, Level: param.TunerDetail,
		Help: "How many busy peers get a private ring to a rank. None do when ranks outnumber cores.",
	})
	ringThreshold = aliased("fbox_threshold", param.Param{
		Type: param.Size, Default: "64", Min: 1, Max: 1 << 30, Level: param.TunerDetail,
		Help: "How many packets make a peer busy.",
	})
	singleCopy = aliased("single_copy_mechanism", param.Param{
		Type: param.Enum, Choices: []string{"none", "cma"}, Default: "cma", Level: param.UserAll,
		Help: "With cma, a receiver may read a long message straight from its sender where the kernel allows it.",
	})
	tuneFor = &param.Param{
		Name: "btl_sm_tune_for", Type: param.Enum, Choices: []string{"auto", "amd", "intel"}, Default: "auto", Level: param.TunerAll,
		Help: "Whose processors the way of copying long messages should suit. With auto, any that AMD did not make count as Intel's.",
	}
)

// Component describes the transport.
var Component = &btl.Component{
	Component: param.Component{
		Name: "sm", Aliases: []string{"vader"},
		Params: []*param.Param{eagerLimit, maxSendSize, poolSize, ringCount, ringThreshold, singleCopy, tuneFor},
	},
	Range:       btl.Host,
	Exclusivity: 65535,
	Open:        open,
	OpenDoor:    openDoor,
}

type module struct {
	readers        []reader    // the shared queue, then each ring in use
	senders        []*endpoint // by slot: a copy of links that the engine's lock guards
	refused        []*endpoint // those that have said "full" since the last sleep
	receiver       btl.Receiver
	oversubscribed bool
	amd            bool // see claim and Limits
	own            segment
	memory         int // the descriptor of own
	source         progress.Token
	env            btl.Env

	listener shm.Listener
	serving  sync.WaitGroup

	// Peers link to this rank while it computes, so these have a lock of their own.
	mu     sync.Mutex
	slots  map[pmi.Proc]uint32
	links  []*endpoint // by slot; nil until the peer's half of the exchange arrives
	closed bool
}

func newModule(env btl.Env, rings int) (*module, error) {
	m := &module{env: env, receiver: env.Receiver, oversubscribed: env.Engine.Oversubscribed(), slots: map[pmi.Proc]uint32{}}
	m.amd = env.Params.Text(tuneFor) == "amd" || env.Params.Text(tuneFor) == "auto" && simd.IsAMD()
	if err := m.createSegment(rings); err != nil {
		return nil, fmt.Errorf("cannot create shared memory: %w", err)
	}
	return m, nil
}

func open(env btl.Env) (btl.Module, error) {
	m, err := newModule(env, env.PMI.Job().Size-1)
	if err != nil {
		return nil, err
	}
	if m.listener, err = shm.Listen(socketName(&env, env.PMI.Self())); err != nil {
		m.freeSegment()
		return nil, err
	}
	if launcher := env.PMI.Job().Launcher; launcher != 0 && env.Params.Text(singleCopy) == "cma" {
		shm.AllowReaders(launcher)
	}
	m.serving.Go(func() { serve(&m.env, m.listener, m.answer) })
	m.source = env.Engine.Enable(m)
	return m, nil
}

func (m *module) createSegment(rings int) (err error) {
	pool := pageSize
	for pool < m.env.Params.Int(poolSize) {
		pool *= 2
	}
	rings = min(m.env.Params.Int(ringCount), rings)
	if m.oversubscribed {
		rings = 0 // writers seldom run at once, and a poll would read each ring from a cold cache
	}
	if m.memory, err = shm.Create("covey-sm", queueOffset(rings+1, pool)); err != nil {
		return err
	}
	if m.own, err = mapSegment(m.memory); err != nil {
		unix.Close(m.memory)
		return err
	}
	m.own.poolSize, m.own.rings = uint32(pool), uint32(rings)
	shared := m.own.queue(0)
	shared.head.Store(uint64(origin))
	shared.tail.Store(uint64(origin))
	m.readers = append(make([]reader, 0, rings+1), newReader(shared))
	return nil
}

func (m *module) freeSegment() {
	m.own.unmap()
	unix.Close(m.memory)
}

func (s segment) unmap() { _ = unix.Munmap(s.memory) } // it fails only for a range that was never mapped

func (m *module) Close() {
	m.source.Release()
	m.mu.Lock()
	m.closed = true
	m.mu.Unlock()
	if m.listener.Listener != nil { // a door listens for its rooms
		m.listener.Close()
		m.serving.Wait()
	}
	for _, e := range m.links {
		if e != nil {
			e.close()
		}
	}
	m.freeSegment()
}
