package capi

import (
	"cmp"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/core"
)

type errhandler struct {
	handle   handle
	kind     handle       // the tag of the objects that it is for
	function uintptr      // 0 for a predefined one, which is for all
	holds    atomic.Int64 // by the program and by objects
	given    atomic.Int64 // those of the program
}

var (
	errhandlers        = table[errhandler]{tag: tagErrhandler}
	errorsAreFatal     = &errhandler{handle: abiErrorsAreFatal}
	predefinedHandlers = map[handle]*errhandler{
		abiErrorsAreFatal: errorsAreFatal,
		abiErrorsAbort:    {handle: abiErrorsAbort},
		abiErrorsReturn:   {handle: abiErrorsReturn},
		abiErrorsThrow:    {handle: abiErrorsThrow},
	}
)

var initialHandlers = map[string]*errhandler{
	"mpi_errors_are_fatal": errorsAreFatal,
	"mpi_errors_abort":     predefinedHandlers[abiErrorsAbort],
	"mpi_errors_return":    predefinedHandlers[abiErrorsReturn],
}

// initialHandlerName reads the environment until the rank has loaded its parameters.
func initialHandlerName() string {
	if params := rankParams.Load(); params != nil {
		return params.Text(core.InitialErrhandler)
	}
	name := param.Getenv(host.Environ(), param.EnvPrefix+core.InitialErrhandler.Name)
	return cmp.Or(strings.ToLower(name), core.InitialErrhandler.Default)
}

// initialHandler is that of the predefined communicators at first, and of errors while there are none.
func initialHandler() *errhandler {
	return cmp.Or(initialHandlers[initialHandlerName()], errorsAreFatal)
}

// reporter is the part of a communicator or a session on which errors are raised.
type reporter struct {
	handle  handle
	handler atomic.Pointer[errhandler]
	freed   atomic.Bool // it is a communicator's, which has lost its handle
	chosen  atomic.Bool // the program has set the handler
}

func (e *errhandler) hold() *errhandler {
	if e.function != 0 {
		e.holds.Add(1)
	}
	return e
}

func (e *errhandler) release() {
	if e.function != 0 && e.holds.Add(-1) == 0 {
		errhandlers.remove(e.handle)
	}
}

// lend returns a handle that the program is to free.
func (e *errhandler) lend() handle {
	e.given.Add(1)
	return e.hold().handle
}

func (c *call) errhandler(i int) *errhandler { return c.errhandlerAt(i, c.handle(i)) }

// firstHandler checks the handler of an object that the call makes. It hears of the call's own errors.
func (c *call) firstHandler(i int) *errhandler {
	e := c.errhandler(i)
	if e != nil {
		c.on = &reporter{handle: abiCommNull}
		if e.kind == tagSession {
			c.on.handle = abiSessionNull
		}
		c.on.handler.Store(e)
	}
	return e
}

func (c *call) errhandlerAt(i int, h handle) *errhandler {
	e := predefinedHandlers[h]
	if e == nil {
		e = errhandlers.get(h)
	}
	if e == nil {
		c.badHandle(errs.Errhandler, i, h, abiErrhandlerNull, "error handler")
	}
	return e
}

func (e *errhandler) suits(kind handle) error {
	if e.function != 0 && e.kind != kind {
		return errs.New(errs.Errhandler, "errhandler is %#x, which was made for another kind of object", uintptr(e.handle))
	}
	return nil
}

// The flags in a call's result, as front.h describes them.
const (
	callHandler = 1 << 32
	succeeds    = 1 << 33
)

// raise makes err the call's result, and lets the error handler deal with it.
func (c *call) raise(err error) {
	err = fmt.Errorf("%s: %w", c.signature().name, err)
	class, message := errs.ClassOf(err), err.Error()
	if class.Standard() {
		latest[class].Store(&message)
	}
	c.result = int64(class)
	c.fileFailed(err)
	c.invokeHandler(int(class), err)
}

// fallback returns where an error that has no object is raised, or nil. Before MPI 4 that was
// MPI_COMM_WORLD, which it remains for a program that has set no handler on MPI_COMM_SELF.
func fallback() *reporter {
	m := self
	if m != nil && !m.chosen.Load() {
		m = world
	}
	if m == nil {
		return nil
	}
	return &m.reporter
}

func (c *call) invokeHandler(code int, err error) {
	if c.on == nil {
		c.on = fallback()
	}
	handler := initialHandler()
	if c.on != nil {
		handler = c.on.handler.Load()
	}
	function := handler.function
	if handler.handle == abiErrorsThrow {
		function = openMPIThrow.Load() // in MPICH's ABI the call returns, and the C++ library throws
	}
	switch {
	case function != 0:
		c.frame[0], c.frame[1], c.result = int64(function), int64(c.on.handle), c.result|callHandler
	case handler.handle != abiErrorsReturn && handler.handle != abiErrorsThrow:
		fatal(code, err)
	}
}

// callErrhandler, setErrhandler and getErrhandler serve every kind of object. The check of the
// object has pointed c.on to its reporter.
func (c *call) callErrhandler(_ any, code int) error {
	c.result = int64(uint32(code)) | succeeds
	c.invokeHandler(code, fmt.Errorf("%s: %s", c.signature().name, describeCode(code)))
	return nil
}

func (c *call) createErrhandler(function uintptr, out *handle) (err error) {
	e := &errhandler{kind: c.signature().object, function: function}
	e.handle, err = errhandlers.add(e)
	if err == nil {
		*out = e.lend()
	}
	return err
}

func (c *call) setErrhandler(_ any, e *errhandler) error {
	if err := e.suits(c.signature().object); err != nil {
		return err
	}
	c.on.handler.Swap(e.hold()).release()
	c.on.chosen.Store(true)
	return nil
}

func (c *call) getErrhandler(_ any, out *handle) error { return store(out, c.on.handler.Load().lend()) }

func (c *call) mpiErrhandlerFree(h *handle) error {
	switch e := c.errhandlerAt(0, *h); {
	case e == nil:
	case e.given.Add(-1) < 0 && e.function != 0:
		e.given.Add(1)
		c.fail(errs.Errhandler, 0, "is %#x, which has already been freed", uintptr(*h))
	default:
		e.release()
		*h = abiErrhandlerNull
	}
	return c.err
}
