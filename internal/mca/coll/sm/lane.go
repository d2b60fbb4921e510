package sm

import (
	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/fpenv"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/op"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/coll"
)

var errPeer = errs.New(errs.Count, "another rank gave a different count, or its call failed")

type lane struct {
	// The call that runs.
	current  *program
	next     int // its step
	number   uint64
	side     uint8 // the mailbox of each slot that it uses
	op       op.Func
	result   datatype.Buffer
	rounding fpenv.Mode // the caller's, once the call has had to wait
	err      error

	// These are set while it waits as a source of the engine.
	request *request.Request
	source  progress.Token
	need    progress.Need
	polls   int
	watch   *request.Request // a probe that nothing matches, and so fails when a peer does

	coll.Site
	engine   *progress.Engine
	module   *module
	poster   btl.Poster // any peer's
	peers    []peer
	first    int // its slot of the board
	programs []*program
	cutShort bool // a call has ended before all its messages came
	broken   bool // a peer has been lost, so the mailboxes are in no known state
}

func (l *lane) Start(call *coll.Call, number uint64, attended bool) (*request.Request, bool) {
	if l.broken {
		return nil, false
	}
	if l.current == nil || !l.current.serves(&call.Shape) {
		l.current = l.program(call)
	}
	if !l.current.fits {
		return nil, false
	}
	l.next, l.number, l.side = 0, number, l.side^1
	if call.Operation != coll.Barrier {
		l.op, l.result = call.Op, call.Recv
		call.Send.Pack(l.current.operand, 0)
	}
	if l.advance() || attended && l.spin() {
		err := l.finish()
		if err == nil && attended {
			return nil, true
		}
		r := l.Joins.Pending()
		r.Fail(err)
		return r, true
	}
	l.request, l.source, l.polls = l.Joins.Pending(), l.engine.Enable(l), 0
	l.rounding = fpenv.Current()
	l.Owner.Hold()
	if !attended {
		l.need = l.engine.Need(false)
	}
	return l.request, true
}

// spin watches just the mailboxes for a while, and reports whether the call got to its end.
func (l *lane) spin() bool {
	if l.number%8 == 0 {
		l.engine.Poll() // a rank that makes only these calls still serves its other messages
	}
	for range l.engine.Patience() {
		if l.arrived() && l.advance() {
			return true
		}
	}
	return false
}

// arrived reports whether the message at which the call has stopped is there.
func (l *lane) arrived() bool {
	return l.current.steps[l.next].peer.in[l.side&1].holds(l.number)
}

// advance runs steps until a message is missing, and reports whether there are none left. After an
// error it goes on without data, so that the other ranks fail too.
func (l *lane) advance() bool {
	for steps := l.current.steps; l.next < len(steps); l.next++ {
		switch s := &steps[l.next]; {
		case s.action == coll.SendStep:
			box, state := &s.peer.out[l.side&1], uint64(len(s.a))
			if l.err != nil {
				state = failed
			}
			copy(box.data[:], s.a)
			box.state.Store(l.number<<sizeBits | state)
			s.peer.Wake(len(s.a))
		case s.action == coll.RecvStep:
			box := &s.peer.in[l.side&1]
			state := box.state.Load()
			if state>>sizeBits != l.number {
				return false
			}
			if state&failed != uint64(len(s.dst)) && l.err == nil {
				l.err = errPeer
			}
			copy(s.dst, box.data[:])
		case l.err != nil:
		case s.action == coll.CopyStep:
			copy(s.dst, s.a)
		default:
			l.combine(s)
		}
	}
	return true
}

func (l *lane) combine(s *step) {
	defer coll.Survive(&l.err)
	if l.request == nil {
		op.Apply(l.op, s.dst, s.a, s.b)
	} else {
		op.ApplyIn(l.rounding, l.op, s.dst, s.a, s.b)
	}
}

// finish delivers the result, and lets go of the caller's memory.
func (l *lane) finish() error {
	err := l.err
	if l.op != nil || err != nil {
		if err == nil {
			l.result.Unpack(l.current.result, 0)
		}
		l.op, l.result, l.err = nil, datatype.Buffer{}, nil
	}
	return err
}

// pollsBeforeWatch spares a short wait the probe.
const pollsBeforeWatch = 64

func (l *lane) Poll() bool {
	switch l.polls++; {
	case l.arrived():
		if l.advance() {
			l.complete()
		} else {
			l.Moved(nil)
		}
		return true
	case l.polls == pollsBeforeWatch:
		l.watch = l.Messages.Iprobe(l.Comm, request.AnySource, l.IdleTag, nil)
		l.watch.Then(l)
		return true
	}
	return false
}

// Whole returns the request of the call that the watch is for.
func (l *lane) Whole() *request.Request { return l.request }

// Completed ends the call if the watch has failed.
func (l *lane) Completed(watch *request.Request) {
	l.watch = nil
	if _, err := watch.Finish(); err != nil {
		l.err, l.broken, l.cutShort = err, true, true
		l.complete()
	}
}

func (l *lane) Awaited() (rank int, ok bool) {
	if l.request == nil {
		return 0, false
	}
	return l.current.steps[l.next].peer.rank, true
}

// GiveUp leaves the next call this one's mailboxes, since a peer may still be reading the others.
func (l *lane) GiveUp(peer int, err error) {
	if rank, waits := l.Awaited(); waits && rank == peer && !l.arrived() {
		l.err, l.cutShort, l.side = err, true, l.side^1
		l.complete()
	}
}

func (l *lane) complete() {
	if l.watch != nil {
		_ = l.watch.Cancel() // a probe always can be
	}
	l.source.Release()
	l.need.Release()
	r, err := l.request, l.finish()
	l.request = nil
	l.Moved(err)
	l.Owner.Release()
	r.Fail(err)
}

func (l *lane) Arm() bool {
	l.poster.Expect()
	return l.watch != nil && !l.arrived()
}

func (*lane) Disarm() {}
