package capi

import (
	"maps"
	"slices"
	"strings"

	"github.com/covey-mpi/covey/internal/base/callsite"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/tools/check"
)

// checker is nil except under mpirun --check. It is set with instance.
var checker *check.Rank

// param returns the index of the first of these parameters that the function has, or -1.
func (c *call) param(names ...string) int {
	params := strings.Fields(c.signature().params)
	for _, name := range names {
		if i := slices.Index(params, name); i >= 0 {
			return i
		}
	}
	return -1
}

// checkedType takes any handle, since a call may ignore its datatype.
func checkedType(h handle) check.Type {
	if t := typeOf(h); t != nil {
		return check.Type{Layout: t.Type, Name: typeNames[h]}
	}
	return check.Type{}
}

func (c *call) typeParam(names ...string) check.Type {
	if i := c.param(names...); i >= 0 {
		return checkedType(c.handle(i))
	}
	return check.Type{}
}

// checked returns what takes the place of a communicator in this call. There is a checker.
func (c *call) checked(m *core.Comm) *check.Call {
	return checker.Call(m, check.Types{Out: c.typeParam("sendtype", "datatype"), In: c.typeParam("recvtype", "datatype")})
}

// messenger is checked or else the communicator, for calls that can spare a nanosecond.
func (c *call) messenger(m *comm) check.Messenger {
	if checker != nil {
		return c.checked(m.Comm)
	}
	return m.Comm
}

func (c *call) gives(name string, value int64) bool {
	i := c.param(name)
	return i >= 0 && c.frame[i] == value
}

// typesParam reads an array of datatypes, if the function has it. The call has checked it.
func (c *call) typesParam(name string, length int) (types []check.Type) {
	if i := c.param(name); i >= 0 {
		for _, h := range array[handle](i).slice(c, length) {
			types = append(types, checkedType(h))
		}
	}
	return types
}

// runChecked is run, through the checker.
func (c *call) runChecked(m *comm, call coll.Call, f form) error {
	k := c.checked(m.Comm)
	if call.Blocks != nil {
		k.Ins = c.typesParam("recvtypes", len(call.Blocks.Recv))
	}
	switch {
	case c.gives("sendbuf", abiInPlace):
		k.Out, k.Outs = k.In, k.Ins
	case c.gives("recvbuf", abiInPlace):
		k.In = k.Out
	case call.Blocks != nil:
		k.Outs = c.typesParam("sendtypes", len(call.Blocks.Send))
	}
	if i := c.param("op"); i >= 0 {
		k.Op = c.op(i).describe()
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
	instance.Conclude()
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
