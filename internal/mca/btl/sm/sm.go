// Package sm is the transport between processes on one host, through shared memory.
//
// Each rank owns one nameless segment that its peers write to (layout.go), so memory grows with
// the number of ranks and a sender depends on nobody but its receiver. Two ranks swap segments
// and doorbells over a local socket when one first needs the other (link.go). A process of another
// job gets a segment to itself (otherjobs.go).
//
// The engine's lock guards a module and its endpoints. Only the segments are shared without it.
package sm

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/base/shm"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

const maxFragment = 128 << 10 // a power of two that a cell's length can hold

// aliased names p btl_sm_<name>, with the synonym btl_vader_<name> that Open MPI 4 has.
func aliased(name string, p param.Param) *param.Param {
	p.Name, p.Synonyms = "btl_sm_"+name, []param.Synonym{{Name: "btl_vader_" + name}}
	return &p
}

var (
	eagerLimit = aliased("eager_limit", param.Param{
		Type: param.Size, Default: "64k", Max: 1 << 30, Level: param.TunerBasic,
		Help: "The longest message that is sent before its receive is posted. A quarter of pml_ob1_eager_credit caps it.",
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
		Help: "How many busy peers have a private ring to a rank at one time. None do when ranks outnumber cores.",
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
		Help: "With auto, the ways of copying long messages are timed as the job runs. Amd and intel each fix one that often suits their processors.",
	}
)

// Component describes the transport.
var Component = &btl.Component{
	Component: param.Component{
		Name: "sm", Aliases: []string{"vader"},
		Params: []*param.Param{eagerLimit, maxSendSize, poolSize, ringCount, ringThreshold, singleCopy, tuneFor},
	},
	Range:           btl.Host,
	Exclusivity:     65535,
	Open:            open,
	ServesOtherJobs: true,
}

type module struct {
	btl.Immediate
	readers        []reader    // the shared queue, then each ring in use
	endpoints      []*endpoint // by the number that each peer puts in its cells
	refused        []*endpoint // those that have had no room since the last sleep
	receiver       btl.Receiver
	oversubscribed bool
	rewinds        bool
	busyAfter      int // packets
	own            segment
	memory         int // the descriptor of own
	source         progress.Token
	recheck        recheck
	env            btl.Env

	// These are for strategy.go and singlecopy.go. A cost is 0 until it has been timed.
	tuning                   int
	fragmentCost, kernelCost uint32
	announcedString          bool
	exchanges                uint

	// These are for descriptors.go.
	hostRanks             int        // of the job
	waker                 *shm.Waker // nil unless the host has many ranks
	dialling, maxDialling int
	undialled             []pmi.Proc // those that wait for dialling to fall

	byPeer   map[pmi.Proc]*endpoint
	listener shm.Listener    // zero in a module that is dedicated to one peer
	alive    context.Context // it ends at Close, and with it the goroutines
	stop     context.CancelFunc
}

func newModule(env btl.Env, rings int) (*module, error) {
	m := &module{env: env, receiver: env.Receiver, oversubscribed: env.Engine.Oversubscribed(), byPeer: map[pmi.Proc]*endpoint{}}
	// A claim (loss.go) needs a tail that only writers move, and a writer of another job may make claims.
	m.rewinds = m.oversubscribed && !env.Job.FaultTolerant && !env.OtherJobs
	m.maxDialling = maxGreetings()
	m.busyAfter = env.Params.Int(ringThreshold)
	m.tuning = slices.Index(tuneFor.Choices, env.Params.Text(tuneFor))
	if err := m.createSegment(rings); err != nil {
		return nil, fmt.Errorf("cannot create shared memory: %w", err)
	}
	m.alive, m.stop = context.WithCancel(context.Background())
	return m, nil
}

func open(env btl.Env) (btl.Module, error) {
	if env.OtherJobs {
		return openForOtherJobs(env)
	}
	m, err := newModule(env, env.Job.Size-1)
	if err != nil {
		return nil, err
	}
	m.hostRanks = len(env.Job.RanksOn(env.Job.HostOf(int(env.Self.Rank))))
	err = m.openWaker()
	if err == nil {
		m.listener, err = shm.Listen(socketName(&env, env.Self))
	}
	if err != nil {
		m.Close()
		return nil, err
	}
	if env.Job.Launcher != 0 && env.Params.Text(singleCopy) == "cma" {
		shm.AllowReaders(env.Job.Launcher)
	}
	go serve(m.alive, &m.env, m.listener, func(pmi.Proc) (*module, error) { return m, nil })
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
	m.memory, err = shm.Create("covey-sm", queueOffset(rings+1, pool))
	if err != nil {
		return err
	}
	m.own, err = mapSegment(m.memory)
	if err != nil {
		unix.Close(m.memory)
		return err
	}
	m.own.poolSize = uint32(pool)
	m.own.freeRings.Store(1<<rings - 1)
	shared := m.own.queue(0)
	shared.head.Store(origin.word())
	shared.tail.Store(origin.word())
	m.readers = append(make([]reader, 0, rings+1), m.newReader(0))
	return nil
}

func (m *module) Close() {
	m.source.Release()
	m.stop()
	if m.listener.Listener != nil {
		m.listener.Close()
	}
	for _, e := range m.endpoints {
		if e.linked() {
			e.close()
		}
	}
	if m.waker != nil {
		m.env.Engine.Unwatch(m.waker.Inbox)
		m.waker.Close()
	}
	m.own.unmap()
	unix.Close(m.memory)
}
