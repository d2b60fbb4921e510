// Package ob1 is the messaging layer over byte transports. It does the matching (match.go), the
// eager and rendezvous protocols (wire.go) and their flow control.
package ob1

import (
	"math"
	"time"

	"github.com/covey-mpi/covey/internal/base/bytepool"
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/mca/accelerator"
	"github.com/covey-mpi/covey/internal/mca/bml"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

var (
	priority = &param.Param{
		Name: "pml_ob1_priority", Type: param.Int, Default: "20", Min: -1 << 20, Max: 1 << 20, Level: param.DevAll,
		Help: "The priority of ob1 among the pml components.",
	}
	eagerCredit = &param.Param{
		Name: "pml_ob1_eager_credit", Type: param.Size, Default: "4m", Min: 2 * creditBatch, Max: 1 << 30, Level: param.TunerDetail,
		Help: "Bytes of unreceived eager messages that a rank may leave with one peer. " +
			"Past that, its sends wait until they are received or the peer blocks.",
	}
	eagerTotal = &param.Param{
		Name: "pml_ob1_eager_total", Type: param.Size, Default: "256m", Min: 64 << 10, Max: math.MaxInt, Level: param.TunerDetail, Scope: param.AllEqual,
		Help: "Bytes of unreceived eager messages that all ranks of a job together may leave with one. " +
			"They share half evenly, and the rest follows those that are busy.",
	}
	copyDelay = &param.Param{
		Name: "pml_ob1_get_delay_us", Type: param.Size, Default: "30", Max: 1 << 20, Level: param.TunerAll,
		Help: "Microseconds that a receiver waits for the sender of a long nonblocking message to push it, " +
			"before it fetches the rest itself.",
	}
)

// Component describes the messaging layer.
var Component = &pml.Component{
	Component:      param.Component{Name: "ob1", Params: []*param.Param{priority, eagerCredit, eagerTotal, copyDelay}},
	Open:           open,
	OpenRouter:     openRouter,
	OpenHostRouter: openHostRouter,
}

type module struct {
	job   uint32
	peers []*peer // by rank in the job; nil until first used
	free  *entry  // of operations
	pml.Traffic

	matcher
	byString bool // see CopyByStringDirect
	awaited  awaited
	anyKept  bool                    // DeliverDirect has kept a message since ProbeDirect cleared this
	batches  []*[batchSize]operation // keeps every operation alive, so that links between them need no write barrier
	messages messages

	budget    budget
	lender    lender
	transfers transfers
	busy      []*peer        // those with deferred work
	source    progress.Token // held while busy is not empty
	need      progress.Need  // held while there is deferred work or a transfer
	packer    packer
	scratch   [rtsSize + btl.MaxKey]byte
	pool      bytepool.Pool
	copies    accelerator.Queue

	lost    []*peer // those that have failed
	losses  int     // how many have ever been in lost
	failure error   // set by Fail
	wary    bool    // there is one of those, or the rank has met another job

	engine    *progress.Engine
	table     *bml.Table
	notices   func(pmi.Proc, []byte)
	credit    int
	copyDelay time.Duration
	others    map[pmi.Proc]*peer // those that are not in peers
	packed    [maxPacked]byte    // the data of an IsendDirect
}

func newModule(env pml.Env, job uint32) *module {
	m := &module{
		job: job, peers: make([]*peer, env.PMI.Job().Size), engine: env.Engine,
		matcher: newMatcher(env.Contexts), copies: accelerator.Queue{Engine: env.Engine},
		notices: env.Notices, table: env.Peers, others: map[pmi.Proc]*peer{},
		credit:    env.Params.Int(eagerCredit),
		copyDelay: time.Duration(env.Params.Int(copyDelay)) * time.Microsecond,
	}
	m.transfers.serial = math.MaxUint32 - 8 // so that any test passes its wrap
	m.budget = newBudget(int64(env.Params.Int(eagerTotal)), int64(m.credit), len(m.peers))
	m.lender = lender{module: m, limit: env.UnexpectedLimit()}
	return m
}

func open(env pml.Env) (param.Offer[pml.Module], error) {
	m := newModule(env, env.PMI.Job().ID)
	return param.Offer[pml.Module]{Module: m, Priority: env.Params.Int(priority)}, env.Peers.Open(m)
}

// A job in which all ranks choose ob1 pays nothing to verify that. Every other module checks.

func (*module) Publish() error { return nil }
func (*module) Verify() error  { return nil }
func (*module) NeedsAll() bool { return false }

func (m *module) Close() {
	m.Fail(errClosed)
	m.copies.Drain()
	m.table.Close()
	m.reclaim()
	m.source.Release()
	m.lender.source.Release()
	m.need.Release()
}
