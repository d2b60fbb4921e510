package capi

import (
	"maps"

	"github.com/covey-mpi/covey/internal/base/callsite"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/tools/check"
)

// checker is nil except under mpirun --check. It is set with instance.
var checker *check.Rank

// checkedType takes any handle, since a call may ignore its datatype.
func checkedType(h handle) check.Type {
	if t := typeOf(h); t != nil {
		return check.Type{Layout: t.Type, Name: typeNames[h]}
	}
	return check.Type{}
}

func (c *call) typeParam(b bufferParams) check.Type {
	if b.datatype == 0 {
		return check.Type{}
	}
	return checkedType(c.handle(int(b.datatype)))
}

// checked returns what takes the place of a communicator in this call. There is a checker.
func (c *call) checked(m *core.Comm) *check.Call {
	return checker.Call(m, check.Types{Out: c.typeParam(c.signature().send), In: c.typeParam(c.signature().recv)})
}

// messenger is checked or else the communicator, for calls that can spare a nanosecond.
func (c *call) messenger(m *comm) check.Messenger {
	if checker != nil {
		return c.checked(m.Comm)
	}
	return m.Comm
}

// typesParam reads an array of datatypes, if the function has it. The call has checked it.
func (c *call) typesParam(b bufferParams, length int) (types []check.Type) {
	if b.datatypes != 0 {
		for _, h := range array[handle](b.datatypes).slice(c, length) {
			types = append(types, checkedType(h))
		}
	}
	return types
}

// runChecked is run, through the checker.
func (c *call) runChecked(m *comm, call coll.Call, f form) error {
	k, s := c.checked(m.Comm), c.signature()
	if call.Blocks != nil {
		k.Ins = c.typesParam(s.recv, len(call.Blocks.Recv))
	}
	switch {
	case c.inPlace(area(s.send.address)):
		k.Out, k.Outs = k.In, k.Ins
	case c.inPlace(area(s.recv.address)):
		k.In = k.Out
	case call.Blocks != nil:
		k.Outs = c.typesParam(s.send, len(call.Blocks.Send))
	}
	if s.op != 0 {
		k.Op = c.op(int(s.op)).describe()
	}
	switch {
	case f.request == nil:
		return k.Collective(call)
	case !f.persistent:
		ref, err := k.Icollective(call)
		return c.publish(ref, err, f.request)
	}
	start, err := k.CollectiveInit(call)
	if err != nil {
		return err
	}
	return newPersistent(m, f.request, start)
}

func (o *operation) describe() string {
	switch {
	case o.function == 0:
		return o.predefined.String()
	case o.commutes:
		return check.Commuting
	}
	return check.Ordered
}

// publishNoted is publish for an operation that did not start through the checker.
func (c *call) publishNoted(ref request.Ref, err error, out *handle) error {
	if checker != nil && err == nil {
		checker.Note(ref)
	}
	return c.publish(ref, err, out)
}

// conclude has the checker report what the program has left. The core knows of communicators,
// windows and files. Infos, error handlers and keyvals may outlive MPI_Finalize.
func conclude() {
	if checker == nil {
		return
	}
	reportLeft(&derivedTypes, func(t *dataType) bool { return !t.predefined && !t.freed.Load() })
	reportLeft(&groups, func(*procGroup) bool { return true })
	reportLeft(&operations, func(*operation) bool { return true })
	reportLeft(&persistents, func(*tracked) bool { return true })
}

func (t *table[T]) noteOrigin(h handle) {
	if t.origins == nil {
		t.origins = map[handle]callsite.Site{}
	}
	t.origins[h] = caller()
}

func reportLeft[T any](t *table[T], counts func(*T) bool) {
	t.mu.Lock()
	origins := maps.Clone(t.origins)
	t.mu.Unlock()
	for h, made := range origins {
		if object := t.get(h); object != nil && counts(object) {
			checker.Left(made)
		}
	}
}
