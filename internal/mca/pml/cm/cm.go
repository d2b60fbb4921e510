// Package cm is the messaging layer over libraries that match tags themselves, the mtl components.
// It adds what they lack: envelopes (envelope.go), synchronous sends and sends that wait for room
// (send.go), probes that wait (match.go), cancelled sends (cancel.go), flow control
// (backlog.go, budget.go), messages of any length (split.go), derived types and GPU memory (buffer.go,
// stages.go), and sleeping.
package cm

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/covey-mpi/covey/internal/base/bytepool"
	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/mca/bml"
	"github.com/covey-mpi/covey/internal/mca/mtl"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

const ucx = "ucx"

var (
	// Component describes the messaging layer. Its priority is that of its best mtl.
	Component = &pml.Component{Component: param.Component{Name: "cm", Params: []*param.Param{useRDMA, eagerTotal}}, Open: openBest}
	// UCX is cm with mtl ucx alone, under the name that it has in Open MPI.
	UCX = &pml.Component{Component: param.Component{Name: ucx}, Open: openUCX}
)

func openBest(env pml.Env) (param.Offer[pml.Module], error) {
	named := env.Params.Names(pml.Name, "cm")
	return open(env, named, func(name string) bool { return name != ucx || named || env.Params.Allows(pml.Name, ucx) })
}

func openUCX(env pml.Env) (param.Offer[pml.Module], error) {
	if env.Params.Allows(pml.Name, "cm") {
		return param.Offer[pml.Module]{}, errors.New("cm speaks for it")
	}
	return open(env, env.Params.Names(pml.Name, ucx), func(name string) bool { return name == ucx })
}

type module struct {
	pml.Traffic
	network mtl.Module
	direct  mtl.Direct // the network, if it is one
	// tolerated has the program's pending operations in a job that tolerates losses (tolerant.go), and is otherwise nil.
	tolerated map[*call]bool
	limits    mtl.Properties
	layout
	peers []*peer // by rank in the job; nil until first used

	operations []*operation // by ID
	free       *operation
	contexts   []context
	allocator  *pml.Contexts

	waiting          []*operation // probes and receives that the library does not hold, oldest first
	full             bool         // the library has refused the first of them
	claimed          []*operation // receives of claimed messages that the library has refused
	busy             []*peer      // those with deferred sends
	stalled          []*operation // transfers that the library has had no room for
	sends            int          // deferred or in flight, and transfers
	given, taken     uint64       // messages, receipts included, to and from the library
	kept             []keptMessage
	receivingControl bool
	checked          time.Duration // when it last looked for a control message, and for senders to lend to
	borrowers        []*peer       // those with a loan, or that want one
	budget           budget
	streams          int // operations with stages, during which the library may call Go
	limit            func() int64
	notices          func(pmi.Proc, []byte)
	woken            bool   // the library has woken the rank since the last poll
	whenQuiet        func() // if it is set, the next poll in which the library has no news calls it
	events           [16]mtl.Event
	polls            uint
	polledDirect     int // since the last Poll, or look for a control message
	source           progress.Token
	need             progress.Need // held while there are sends
	alarm            alarm
	pool             bytepool.Pool
	failure          error
	engine           *progress.Engine
	launcher         pmi.Client
	name             string     // the network's
	choice           string     // what all ranks must have chosen alike
	table            *bml.Table // only for failures
}

var _ pml.Network = (*module)(nil)

func (m *module) Transport(pmi.Proc) string { return m.name }

func open(env pml.Env, asked bool, wanted func(name string) bool) (param.Offer[pml.Module], error) {
	m := &module{engine: env.Engine, launcher: env.PMI, table: env.Peers, allocator: env.Contexts, limit: env.UnexpectedLimit(), notices: env.Notices}
	job := env.PMI.Job()
	components := slices.DeleteFunc(slices.Clone(env.Networks), func(c *mtl.Component) bool { return !wanted(c.Name) })
	var unusable []string
	best, err := param.Select(env.Params, mtl.Name, components, func(c *mtl.Component, named bool) (param.Offer[mtl.Module], error) {
		offer, err := m.openNetwork(c, env, asked || named)
		if errors.As(err, new(mtl.UnusableError)) {
			unusable = append(unusable, fmt.Sprintf("mtl %s cannot be used: %v", c.Name, err))
		}
		return offer, err
	})
	if len(unusable) > 0 && (err == nil || env.Params.Allows(pml.Name, "ob1")) {
		m.warn(env.Params, strings.Join(unusable, "; "), cmp.Or(best.Name, "pml ob1"))
	}
	if err != nil {
		return param.Offer[pml.Module]{}, err
	}
	m.name = best.Name
	m.network, m.limits, m.peers = best.Module, best.Module.Properties(), make([]*peer, job.Size)
	m.choice = m.limits.Name
	if env.WouldShareHost() && !env.SharesHost() {
		m.choice += " and without btl self and sm"
	}
	m.direct, _ = m.network.(mtl.Direct)
	m.layout, _ = newLayout(m.limits, job.Size)
	m.budget = newBudget(int64(env.Params.Int(eagerTotal)), job.Size)
	if err := m.alarm.open(m.engine, m.limits.Descriptor); err != nil {
		m.network.Close()
		return param.Offer[pml.Module]{}, err
	}
	m.source = m.engine.Enable(m)
	if job.FaultTolerant {
		return param.Offer[pml.Module]{Module: newTolerant(m), Priority: best.Priority}, nil
	}
	return param.Offer[pml.Module]{Module: m, Priority: best.Priority}, nil
}

func (m *module) openNetwork(c *mtl.Component, env pml.Env, asked bool) (param.Offer[mtl.Module], error) {
	job := m.launcher.Job()
	offer, err := c.Open(mtl.Env{
		Params: env.Params, Job: job, Rank: m.rank(), Asked: asked, OneHost: job.OneHost(), TagBits: wantedTagBits(job.Size), Address: m.address,
		CProgram: env.CProgram, GPUs: env.GPUs,
		RDMA: env.Params.Bool(useRDMA) && !job.FaultTolerant, // a transfer with a lost peer might never end
	})
	if err != nil {
		return offer, err
	}
	_, err = newLayout(offer.Module.Properties(), job.Size)
	if p := offer.Module.Properties(); p.Start != nil && job.FaultTolerant {
		err = fmt.Errorf("%s waits for every rank as it starts, and so cannot serve a job that tolerates losses; use --mca pml ob1", p.Name)
	}
	if err != nil {
		offer.Module.Close()
		return offer, mtl.UnusableError{Err: err}
	}
	return offer, nil
}

// warn has rank 0 say why the job does without a network. Another rank may be the only one that
// cannot use it, so each also publishes the reason, for the error that then ends the job.
func (m *module) warn(params *param.Registry, reason, instead string) {
	if m.rank() == 0 {
		fmt.Fprintf(params.Log, "covey: warning: %s. The job uses %s instead; --mca pml ob1 chooses ob1 with no warning.\n", reason, instead)
	}
	_ = m.launcher.Put(reasonKey, base64.StdEncoding.EncodeToString([]byte(reason)[:min(len(reason), maxReason)])) // the error does without it
}

func (m *module) proc(rank int) pmi.Proc {
	return pmi.Proc{Job: m.launcher.Self().Job, Rank: uint32(rank)}
}

func (m *module) rank() int { return int(m.launcher.Self().Rank) }

// key is where a rank publishes its mtl's address and name. A rank that chose ob1 publishes nothing.
const key = "pml.cm"

// reasonKey is where a rank publishes up to maxReason bytes of why it cannot use an mtl.
const (
	reasonKey = "pml.cm.reason"
	maxReason = 300
)

func (m *module) Publish() error {
	return m.launcher.Put(key, base64.StdEncoding.EncodeToString(m.limits.Address)+" "+m.choice)
}

// Verify looks at the next rank only. If any two ranks differ, so do some rank of cm's and its next.
func (m *module) Verify() error {
	if _, err := m.address((m.rank() + 1) % len(m.peers)); err != nil || m.limits.Start == nil {
		return err
	}
	return m.limits.Start()
}

func (m *module) NeedsAll() bool { return m.limits.Start != nil }

// cm sees no connection end, and never reaches another job.

func (*module) WarnOfExit(bool)     {}
func (*module) Adopt(*pml.Comm)     {}
func (*module) Leave(pml.Farewells) {}

// Review cancels what it can on a revoked communicator. With no loss to fear, the rest ends by itself.
func (m *module) Review(c *pml.Comm) {
	rankOf := c.Peers.Index()
	for i := 0; c.Revoked != nil && i < len(m.operations); i++ {
		o := m.operations[i]
		if o.peer != nil && !o.isInternal() {
			if rank := rankOf(o.peer.proc); rank < 0 || !m.anything(c.ContextOf(rank)).Matches(o.pattern.Tag) {
				continue
			}
		} else if o.comm != c || o.state == taken {
			continue
		}
		o.revoked = c.Revoked
		_ = o.Cancel() // it never fails
	}
}

func (m *module) address(rank int) ([]byte, error) {
	published, err := m.launcher.Get(m.proc(rank), key)
	if err != nil {
		return nil, err
	}
	address, name, _ := strings.Cut(published, " ")
	if name == m.choice {
		return base64.StdEncoding.DecodeString(address)
	}
	theirs := "ob1"
	if published != "" {
		theirs = "cm with mtl " + name
	}
	encoded, _ := m.launcher.Get(m.proc(rank), reasonKey) // the error does without it
	if reason, _ := base64.StdEncoding.DecodeString(encoded); len(reason) > 0 {
		theirs += fmt.Sprintf(" (%s)", reason)
	}
	return nil, fmt.Errorf("rank %d chose pml cm with mtl %s, but rank %d chose pml %s; name one for all ranks with --mca pml, mtl and btl",
		m.rank(), m.choice, rank, theirs)
}

// Fail stops polling the library, which keeps its operations and their memory until Close.
func (m *module) Fail(err error) {
	if m.failure != nil {
		return
	}
	m.failure = err
	m.source.Release()
	m.need.Release()
	for _, o := range m.operations {
		if o.state == transferring {
			o.state = idle
			o.transfer.done.Done(err)
		} else if o.state != idle && o.state != taken {
			o.state = idle
			o.Fail(err)
		}
	}
}

func (m *module) Close() {
	m.Fail(errs.New(errs.Other, "MPI has been finalized"))
	m.alarm.close()
	m.network.Close()
}
