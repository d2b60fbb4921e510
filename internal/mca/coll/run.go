package coll

import (
	"cmp"
	"runtime"
	"slices"

	"github.com/covey-mpi/covey/internal/base/bytepool"
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/op"
	"github.com/covey-mpi/covey/internal/mca/bml"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// Runner executes the collectives of one rank, whichever component chose them, from one pool of
// requests. Its methods need the engine's lock, which also guards every State, series and invocation.
type Runner struct {
	engine      *progress.Engine
	pml         pml.Module
	direct      pml.Direct // the pml, if it is one
	peers       *bml.Table
	modules     Modules
	shared      MailboxModule // may be nil
	mailboxSize int64
	joins       request.Joins
	free        *invocation
	invocations []*invocation // free or not
	pool        bytepool.Pool
	states      []*State // by the index of the context
	stalls      stalls
	deferred    deferredCall
}

// NewRunner opens the components. They are asked for algorithms in order of priority.
func NewRunner(params *param.Registry, engine *progress.Engine, messages pml.Module, peers *bml.Table, components []*Component) (*Runner, error) {
	modules, err := Open(params, components)
	r := &Runner{engine: engine, pml: messages, peers: peers, modules: modules, joins: request.Joins{Engine: engine}}
	r.stalls.period = longestPeriod(engine)
	r.direct, _ = messages.(pml.Direct)
	engine.SetDeferrer((*deferrer)(r))
	for _, offer := range modules {
		if shared, ok := offer.Module.(MailboxModule); ok && r.shared == nil {
			r.shared, r.mailboxSize = shared, shared.MailboxSize()
		}
	}
	return r, err
}

// Owner is the communicator of a call.
type Owner interface {
	// Participants describes its ranks, when a schedule is to be made.
	Participants() Participants
	// Hold keeps it alive until Release, for a call that no caller is waiting in.
	Hold()
	Release()
}

// State is a communicator's share of the framework.
type State struct {
	comm  *pml.Comm
	owner Owner

	// The standard asks for one order of both kinds of call, but programs that mix them differently
	// on different ranks run on other MPIs. So they are numbered apart.
	blocking, nonblocking series
	inits                 uint64
	persistent            map[uint64]*series // by id

	modules Modules
	cache   cache

	mailboxes   []Mailboxes // of all its series
	links       *links      // nil until a series is due for mailboxes
	unsubscribe func()      // nil until it has mailboxes
	lost        error       // of a rank on this host that has failed since then
}

// Attach prepares the State of a communicator that has its context.
func (r *Runner) Attach(s *State, c *pml.Comm, owner Owner) {
	s.comm, s.owner, s.modules = c, owner, r.modules
	s.blocking = series{state: s, id: blockingSeries}
	s.nonblocking = series{state: s, id: nonblockingSeries, repeats: warmUp} // it never gets mailboxes
	for c.Context.Index() >= len(r.states) {
		r.states = append(r.states, nil)
	}
	r.states[c.Context.Index()] = s
}

// Force puts an algorithm before the modules' choice for an operation. It must precede the first call.
func (s *State) Force(o Operation, algorithm Algorithm) {
	s.modules = slices.Concat(Modules{{Module: forced{o, algorithm}}}, s.modules)
}

type forced struct {
	operation Operation
	algorithm Algorithm
}

func (f forced) Choose(_ *Participants, shape Shape) Algorithm {
	if shape.Operation != f.operation {
		return nil
	}
	return f.algorithm
}

// Detach frees what a communicator that no call uses any more has kept.
func (r *Runner) Detach(s *State) {
	for _, boxes := range s.mailboxes {
		if s.lost != nil { // a peer may be in a call that this rank has not made
			boxes.Abandon(0)
		}
		boxes.Close()
	}
	if s.unsubscribe != nil {
		s.unsubscribe()
	}
	for _, f := range r.stalls.failures {
		if f.state == s {
			r.discardMessages(f)
		}
	}
	r.states[s.comm.Context.Index()] = nil
	s.cache = cache{}
	r.watchIfAsked()
}

// Call is one collective call. The Runner keeps neither it nor its Blocks.
type Call struct {
	Shape
	Send, Recv datatype.Buffer
	Op         op.Func
	// Blocks is for an irregular call and a ReduceScatter.
	Blocks *Blocks
	// Apart says that the caller has not asked for a call in place, where an API has it ask.
	Apart bool
}

// Blocks describes blocks that may differ in size.
type Blocks struct {
	// Send and Recv take the place of a buffer that has a block for each peer, in an irregular call.
	Send, Recv []datatype.Buffer
	// Sizes holds the size of each rank's block, in a ReduceScatter.
	Sizes []int64
}

// schedule returns the schedule of a call, from the cache if it is there.
func (r *Runner) schedule(s *State, call *Call) (*Schedule, error) {
	p := s.cache.find(call)
	if p == nil {
		p = s.cache.add(s.modules, s.owner.Participants(), s.comm.Rank, call)
	} else if !p.directTried && p.err == nil {
		p.prepareShort()
	}
	return p, p.err
}

// Start begins a call. Attended says that the caller makes progress until it completes. With a
// reduction of the program's own, such a call lets go of the lock at times and returns only when it
// has completed.
func (r *Runner) Start(s *State, call *Call, attended bool) (*request.Request, error) {
	calls := s.series(attended)
	if !attended {
		if request := r.startShort(calls, s.cache.find(call), call); request != nil {
			return request, nil
		}
	}
	calls.started++
	r.watchIfAsked()
	schedule, err := r.schedule(s, call)
	if err != nil {
		r.noteFailure(calls, calls.started, err)
		return nil, err
	}
	v := r.invoke(calls, schedule, call)
	v.takeOver()
	if !attended {
		v.startDetached()
		return &v.Request, nil
	}
	v.startAttended()
	if r.mailboxesDue(calls, call) {
		return r.setUpMailboxes(&v.Request, calls), nil
	}
	return &v.Request, nil
}

func (s *State) series(blocking bool) *series {
	if blocking {
		return &s.blocking
	}
	return &s.nonblocking
}

// Refuse counts a call that this rank will not make because of err, and that others may be making.
// Those that wait for this rank then fail too.
func (r *Runner) Refuse(s *State, blocking bool, err error) {
	calls := s.series(blocking)
	calls.started++
	r.noteFailure(calls, calls.started, err)
}

// Persistent is a call that can be started many times.
type Persistent struct {
	call     Call
	schedule *Schedule
	starts   *series
}

// Init prepares a persistent call. It has a series of its own, since ranks may start theirs in any order.
func (r *Runner) Init(s *State, call *Call) (*Persistent, error) {
	p := r.newPersistent(s)
	return p, r.prepare(p, call)
}

// Reserve takes the place of Init for a call that is not known yet, and that all ranks or none will start once.
// A rank that cannot start it gives start a refusal, and those that wait for it then fail too. Start may be called within a poll.
func (r *Runner) Reserve(s *State) (start func(call *Call, refusal error) *request.Request) {
	p := r.newPersistent(s)
	return func(call *Call, refusal error) *request.Request {
		p.starts.failure = cmp.Or(refusal, r.prepare(p, call))
		return r.Restart(p)
	}
}

func (r *Runner) prepare(p *Persistent, call *Call) error {
	schedule, err := r.schedule(p.starts.state, call)
	if err != nil {
		return err
	}
	schedule.users++
	schedule.prepareShort()
	p.call, p.schedule = *call, schedule
	if b := call.Blocks; b != nil {
		p.call.Blocks = &Blocks{Send: slices.Clone(b.Send), Recv: slices.Clone(b.Recv)}
	}
	return nil
}

func (r *Runner) newPersistent(s *State) *Persistent {
	id := firstPersistentSeries + s.inits
	s.inits++
	p := &Persistent{starts: &series{state: s, id: id}}
	if s.persistent == nil {
		s.persistent = map[uint64]*series{}
	}
	s.persistent[id] = p.starts
	runtime.AddCleanup(p, func(id uint64) {
		r.engine.Lock()
		defer r.engine.Unlock()
		delete(s.persistent, id)
	}, id)
	return p
}

// Restart begins a persistent call.
func (r *Runner) Restart(p *Persistent) *request.Request {
	starts := p.starts
	if starts.failure == nil {
		if request := r.startShort(starts, p.schedule, &p.call); request != nil {
			return request
		}
	}
	starts.started++
	r.watchIfAsked()
	if starts.failure != nil { // all starts have one tag, so this one would get the messages that the failed one left
		r.noteFailure(starts, starts.started, starts.failure)
		request := r.joins.Pending()
		request.Fail(starts.failure)
		return request
	}
	v := r.invoke(starts, p.schedule, &p.call)
	v.takeOver()
	v.startDetached()
	if r.mailboxesDue(starts, &p.call) {
		return r.setUpMailboxes(&v.Request, starts)
	}
	return &v.Request
}
