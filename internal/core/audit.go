package core

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/covey-mpi/covey/internal/base/observe"
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// Checks names what an Auditor looks for.
var Checks = []string{"collective", "type", "buffering", "buffer", "request", "message", "handle"}

var (
	auditing = &param.Param{
		Name: "mpi_check", Type: param.Bool, Default: "false", Level: param.UserBasic, Scope: param.AllEqual,
		Help: "Whether ranks look for mistakes in the program's use of MPI, as with mpirun --check.",
	}
	ignoredChecks = &param.Param{
		Name: "mpi_check_ignore", Type: param.String, Level: param.UserDetail, Scope: param.AllEqual,
		Help: "Mistakes that mpi_check passes over: a list of " + strings.Join(Checks, ", ") + ".",
		Check: func(text string) error {
			for _, word := range param.List(strings.ToLower(text)) {
				if !slices.Contains(Checks, word) {
					return fmt.Errorf("%q is not one of %s", word, strings.Join(Checks, ", "))
				}
			}
			return nil
		},
	}
)

// Auditor looks for mistakes in the program. The APIs send their messages and collectives through
// it, since only they know the datatypes; the core tells it the rest. Its methods need the lock.
type Auditor interface {
	// Made and Freed bracket the life of a communicator. It has no ranks yet when it is made, and
	// the Auditor detaches one that is freed.
	Made(c *Comm)
	Freed(c *Comm)
	// Agree starts to see to it that every rank of c is in a constructor of the same form. It may return nil.
	Agree(c *Comm, form string) *request.Request
	// Conclude says that the program has made its last call. It lets go of the lock at times.
	Conclude()
	// Settle follows a Fence, and waits for what is left to find after Conclude. It too lets go of the lock.
	Settle()
	// Verdict returns the findings that no launcher has heard of.
	Verdict() error
}

// AuditEnv is what an Auditor is given.
type AuditEnv struct {
	Instance *Instance
	Engine   *progress.Engine
	PMI      pmi.Client
	Ignored  []string // of Checks
}

// Auditor returns nil unless the job is being checked.
func (in *Instance) Auditor() Auditor { return in.auditor }

// auditKey is where a rank that is checked publishes how.
const auditKey = "check"

// startAudit comes before the first fence.
func (in *Instance) startAudit(open func(AuditEnv) Auditor) error {
	if !in.params.Bool(auditing) {
		return nil
	}
	in.calls = cmp.Or(in.calls, &observe.Calls{}) // an API asks for the Auditor only in an observed call
	in.auditor = open(AuditEnv{in, in.engine, in.pmi, param.List(strings.ToLower(in.params.Text(ignoredChecks)))})
	return in.pmi.Put(auditKey, in.auditTerms())
}

func (in *Instance) auditTerms() string { return "on " + in.params.Text(ignoredChecks) }

// verifyAudit follows that fence. Checked messages have another form, so the job must not go on if
// ranks differ; some rank that is checked then differs from the next.
func (in *Instance) verifyAudit(next pmi.Proc) error {
	if in.auditor == nil {
		return nil
	}
	terms, err := in.pmi.Get(next, auditKey)
	if err == nil && terms != in.auditTerms() {
		err = fmt.Errorf("%v has other values of %s and %s, which all ranks must share", next, auditing.Name, ignoredChecks.Name)
	}
	return err
}

// Conclude has the Auditor, if any, report what the program has left. The last Fence follows.
func (in *Instance) Conclude() {
	if in.auditor != nil {
		in.engine.Lock()
		defer in.engine.Unlock()
		in.auditor.Conclude()
	}
}

func (in *Instance) verdict() error {
	if in.auditor == nil {
		return nil
	}
	in.engine.Lock()
	defer in.engine.Unlock()
	return in.auditor.Verdict()
}

// agree needs the lock. The type of what a constructor shares tells it from the others.
func (c *Comm) agree(shared any) error {
	auditor := c.instance.auditor
	if auditor == nil {
		return nil
	}
	return c.Backstage().Attend(func() *request.Request { return auditor.Agree(c, fmt.Sprintf("%T", shared)) })
}

// agreeing is agree beside a request, which it takes over.
func (c *Comm) agreeing(r *request.Request, form string) *request.Request {
	if auditor := c.instance.auditor; auditor != nil {
		if agreement := auditor.Agree(c, form); agreement != nil {
			return c.instance.joins.Both(r, agreement)
		}
	}
	return r
}

// Backstage is a communicator as an Auditor uses it: with the lock held, with any tag, and with no checks.
type Backstage struct{ c *Comm }

// Backstage returns that view of c.
func (c *Comm) Backstage() Backstage { return Backstage{c} }

// Whole returns the intracommunicator of all the ranks, in which collectives run.
func (b Backstage) Whole() *Comm { return b.c.whole() }

// Spans reports whether the ranks are of several jobs.
func (b Backstage) Spans() bool { return b.c.p.Spans }

// Disowned reports whether the program has freed the communicator, which requests may still hold.
func (b Backstage) Disowned() bool { return b.c.disowned }

// Starts returns the ranks in Whole at which the local and the remote group start.
func (b Backstage) Starts() (local, remote int) {
	if b.c.Inter() && b.c.localStart == 0 {
		return 0, b.c.localSize
	}
	return b.c.localStart, 0
}

// Detach gives up the context of a communicator that has been freed.
func (b Backstage) Detach() { b.c.instance.pml.Detach(&b.c.p) }

// Post sends data, and leaves its failure to show when an answer is awaited.
func (b Backstage) Post(data []byte, dest, tag int) {
	b.c.instance.pml.Isend(&b.c.p, datatype.Bytes(data), dest, tag, 0).Detach()
}

// IrecvNew is [Comm.IrecvNew].
func (b Backstage) IrecvNew(source, tag int, room func(size int64) datatype.Buffer) *request.Request {
	return b.c.irecvNew(source, tag, room)
}

// Attend waits for what start returns, if that is not nil, as for a blocking collective.
func (b Backstage) Attend(start func() *request.Request) error {
	whole := b.c.whole()
	if whole.blocked {
		return errBlocked
	}
	r := start()
	if r == nil {
		return nil
	}
	return whole.attend(r)
}

// Complete works out the rest of a call as [Comm.Collective] would. It reports whether other ranks
// can expect the call, as they can if only its sizes are wrong.
func (b Backstage) Complete(call *coll.Call) bool {
	err := b.c.complete(call)
	_, sizes := errors.AsType[*sizeError](err)
	return err == nil || sizes
}

// CheckBuffered reports why a message of this size could never be sent in the mode Buffered.
func (b Backstage) CheckBuffered(size int64) error {
	buffer := b.c.sendBuffer()
	if !buffer.attached {
		return errDetached
	}
	if size+bufferOverhead > buffer.limit {
		return buffer.errFull(size + bufferOverhead)
	}
	return nil
}
