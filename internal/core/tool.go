package core

import (
	"cmp"
	"fmt"

	"github.com/covey-mpi/covey/internal/base/callsite"
	"github.com/covey-mpi/covey/internal/base/observe"
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/mca/osc"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// This file states the whole seam between a rank and the tools that watch it, such as mpirun's
// --check and --trace. A tool is a package above core, and is listed in internal/components. Core
// calls the hooks of its Tool, and the tool calls core's exported methods, extension.go's included.
//
// An API does not know which tools are on. It does three things for all of them: it brackets each
// call with Calls, it sends, receives and runs collectives through Typed, and it reports the
// requests and handles that only it knows of through TrackRequest and Lifecycle.Departing.

// ToolComponent is a tool that is linked in.
type ToolComponent struct {
	// Params are the tool's parameters. They belong to the framework "mpi".
	Params []*param.Param
	// Open returns the tool's hooks for one rank, or nil if the tool is off. It runs without the
	// lock, before the job's first fence. The rank has its parameters, its engine and its launcher,
	// but no messaging layer and no communicators yet.
	Open func(in *Instance, config *Config) (*Tool, error)
}

// Tool is the hooks of a tool that is on. Any of them may be nil. Those whose names end in Locked
// run with the rank's lock, and the others without it.
type Tool struct {
	// State is what ToolState finds.
	State any

	// Started says that start-up is over: the rank is about to be handed to the program.
	Started func()
	// Close runs once, while the engine still works. It also follows a start-up that failed.
	Close func()

	// Calls is told when each of the program's calls begins and ends.
	Calls observe.Observer
	// WrapPMLLocked returns the messaging layer to use in place of one that nothing has used yet.
	WrapPMLLocked func(inner pml.Module) pml.Module
	// WrapWindowLocked returns the module to use for a new window, whose private communicator is c.
	WrapWindowLocked func(inner osc.Module, c *Comm) osc.Module

	// CommCreatedLocked is told of every communicator, the library's own included. So far c has
	// only its context: its ranks, its Owner and its Origin are set later.
	CommCreatedLocked func(c *Comm)

	// Checker takes over the program's messages and collective calls. At most one tool has one.
	Checker Checker
}

// Checker looks for mistakes in the program. It may change the form of messages and add its own, so
// every rank of a job must have one, or none.
type Checker interface {
	// VerifyPeer fails unless a process of the job that has started is checked in the same way.
	VerifyPeer(peer pmi.Proc) error
	// Call returns what takes the place of c in the call that this thread is in.
	Call(c *Comm, types Types) CheckedCall
	// ConstructorLocked starts to check that every rank of c is in a constructor of the same form.
	// It returns the request to wait for, or nil.
	ConstructorLocked(c *Comm, form string, site callsite.Site) *request.Request
	// CommFreedLocked is told when nothing uses c any more. If it keeps the context, it must detach
	// c from the messaging layer itself.
	CommFreedLocked(c *Comm) (keepsContext bool)
	// TrackRequest serves [Instance.TrackRequest].
	TrackRequest(ref request.Ref)
	// Conclude says that the program has made its last call, and has not freed the handles that were
	// made at these sites. Communicators, windows and files are not among them. The last Fence follows.
	Conclude(leaked []callsite.Site)
	// FencedLocked follows each successful Fence. It may wait, and so let go of the lock.
	FencedLocked()
	// Unreported returns the findings that mpirun has not been sent. They are the rank's last error.
	Unreported() error
}

// CheckedCall is a Checker's version of the methods of Typed. It gets an Exchange and a coll.Call by
// value, since a pointer would make every caller allocate one.
type CheckedCall interface {
	Starter
	Send(buf datatype.Buffer, dest, tag int, mode Mode) error
	Recv(buf datatype.Buffer, source, tag int) (request.Status, error)
	IrecvNew(source, tag int, allocate func(size int64) datatype.Buffer) (request.Ref, error)
	Probe(source, tag int, wait bool, take *Message) (bool, request.Status, error)
	Imrecv(m *Message, buf datatype.Buffer) (request.Ref, error)
	Sendrecv(x Exchange) (request.Status, error)
	Isendrecv(x Exchange) (request.Ref, error)
	Collective(call coll.Call) error
	Icollective(call coll.Call) (request.Ref, error)
	CollectiveInit(call coll.Call) (start func() (request.Ref, error), err error)
}

// Starter starts sends and receives. It is a CheckedCall, or else the communicator itself.
type Starter interface {
	Isend(buf datatype.Buffer, dest, tag int, mode Mode) (request.Ref, error)
	Irecv(buf datatype.Buffer, source, tag int) (request.Ref, error)
}

// Describer comes with an API's buffers, which are only bytes, and can say what their types are. It
// is asked only if there is a Checker, and only during the call, on its thread. So it should cost
// nothing to make. It may be nil in a call that has no buffer.
type Describer interface {
	// Describe is given the blocks of a collective call that has them, and otherwise nil.
	Describe(blocks *coll.Blocks) Types
}

// Types is what only an API knows of a call.
type Types struct {
	Send, Recv Type
	// Sends and Recvs take their place in a call where each block has a type of its own.
	Sends, Recvs []Type
	// Op names a reduction, such as "MPI_SUM". It is empty if this rank cannot tell it from others.
	Op string
}

// The Op of a program's own function, in an API that knows whether it commutes.
const (
	CommutingOp = "its own operation, which commutes"
	OrderedOp   = "its own operation, which does not commute"
)

// Type is a datatype of the program's. The zero Type matches any other.
type Type struct {
	Layout *datatype.Type
	Name   string // may be empty
}

// openTools opens the tools that are on. If one fails, Close still closes those before it.
func (in *Instance) openTools(config *Config) error {
	for _, component := range config.Components.Tools {
		t, err := component.Open(in, config)
		if err != nil {
			return err
		}
		if t == nil {
			continue
		}
		in.tools = append(in.tools, t)
		in.checker = cmp.Or(in.checker, t.Checker)
		if t.Calls != nil {
			if in.calls == nil {
				in.calls = &observe.Calls{}
			}
			in.calls.Observers = append(in.calls.Observers, t.Calls)
		}
	}
	return nil
}

// ToolState returns the State of type T among the tools that are on, or the zero T.
func ToolState[T any](in *Instance) (state T) {
	for _, t := range in.tools {
		if state, ok := t.State.(T); ok {
			return state
		}
	}
	return state
}

// Calls returns where an API reports the program's calls, or nil if no tool watches them.
func (in *Instance) Calls() *observe.Calls { return in.calls }

// TrackRequest says that the program must complete or free a request, which this thread has just
// started other than through Typed.
func (in *Instance) TrackRequest(ref request.Ref) {
	if in.checker != nil {
		in.checker.TrackRequest(ref)
	}
}

// Checked reports whether the rank has a Checker. An API then remembers which call made each of its handles,
// and makes no allowance for a mistake that other MPIs let pass.
func (in *Instance) Checked() bool { return in.checker != nil }

func (in *Instance) verifyTools(peer pmi.Proc) error {
	if in.checker == nil {
		return nil
	}
	return in.checker.VerifyPeer(peer)
}

func (in *Instance) unreportedFindings() error {
	if in.checker == nil {
		return nil
	}
	return in.checker.Unreported()
}

// checkConstructorLocked waits until every rank of c is known to be in the same kind of constructor.
// The type of the value that a constructor shares tells it from the others. It lets go of the lock at times.
func (c *Comm) checkConstructorLocked(shared any) error {
	checker := c.instance.checker
	if checker == nil {
		return nil
	}
	c.instance.engine.Unlock()
	site := c.instance.CallerInFull()
	c.instance.engine.Lock()
	return c.AwaitCollectiveLocked(func() *request.Request { return checker.ConstructorLocked(c, fmt.Sprintf("%T", shared), site) })
}

// checkIdupLocked takes over the request of an Idup, and returns one that also waits for that check.
func (c *Comm) checkIdupLocked(r *request.Request) *request.Request {
	if checker := c.instance.checker; checker != nil {
		if checked := checker.ConstructorLocked(c, "idup", c.instance.Caller()); checked != nil {
			return c.instance.joins.Both(r, checked)
		}
	}
	return r
}

// firstCall names the start of a rank to its observers.
func (c *Config) firstCall() string {
	if c.CThreads {
		return "MPI_Init"
	}
	return "Init"
}

// tools is the tools that are on, in the order of their list. It does not change after start-up.
// Each method runs one hook of every tool that has it.
type tools []*Tool

func (ts tools) started() {
	for _, t := range ts {
		if t.Started != nil {
			t.Started()
		}
	}
}

func (ts tools) close() {
	for _, t := range ts {
		if t.Close != nil {
			t.Close()
		}
	}
}

func (ts tools) wrapPMLLocked(m pml.Module) pml.Module {
	for _, t := range ts {
		if t.WrapPMLLocked != nil {
			m = t.WrapPMLLocked(m)
		}
	}
	return m
}

// ObserveWindowLocked returns the module to use for a window on c, so that tools see its accesses.
func (c *Comm) ObserveWindowLocked(m osc.Module) osc.Module {
	for _, t := range c.instance.tools {
		if t.WrapWindowLocked != nil {
			m = t.WrapWindowLocked(m, c)
		}
	}
	return m
}

func (ts tools) commCreatedLocked(c *Comm) {
	for _, t := range ts {
		if t.CommCreatedLocked != nil {
			t.CommCreatedLocked(c)
		}
	}
}
