// Package capi is the C API over internal/core: handles, statuses, error handlers, and one method
// mpiName for each function. The generated bindings.go checks a call's arguments and passes them
// to that method. It is pure Go, and reaches C through Host.
//
// A C program is one rank, so here, and nowhere below, there are globals.
package capi

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/goruntime"
	seam "github.com/covey-mpi/covey/internal/base/observe"
	"github.com/covey-mpi/covey/internal/base/shm"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/op"
	"github.com/covey-mpi/covey/internal/mpiio"
	"github.com/covey-mpi/covey/libmpi/internal/mpit"
)

// Host is the C side of the process.
type Host interface {
	op.CNumbers
	// Environ returns C's environment. Go's is a copy from the time of loading.
	Environ() []string
	// LibraryPath returns the file that the core was loaded from.
	LibraryPath() string
	// CurrentCall returns the call that this thread is in, or zeros.
	CurrentCall() (function uint16, framePointer uintptr)
	// Backtrace fills in the return addresses of this thread's frames, from the front outwards, and returns how many it has.
	Backtrace(returns []uintptr) int
	// PythonLine returns where this thread is in a Python program, outside installed packages if it can, or "".
	PythonLine() (file string, line int)
	// Calls returns how many threads are in a call.
	Calls() int
	// Flush writes out C's standard streams.
	Flush()
	// NoteSpawnCodes tells the other ABIs how many error codes this thread's spawn has stored.
	NoteSpawnCodes(count int)
	// RefuseSecondMPI ends the process if it has loaded another MPI library, which would explain an error.
	RefuseSecondMPI()
	// Sanitized reports whether the program has AddressSanitizer. If so, Poisoned reports whether that forbids
	// any byte of a stretch of memory, and it checks what Copy copies.
	Sanitized() bool
	Poisoned(address, size uintptr) bool
	Copy(to, from, size uintptr)
	// WatchExit has Exit called if the process exits with status 0.
	WatchExit()
	// Allocate returns memory from C's heap, or 0.
	Allocate(size, alignment uintptr) uintptr
	// LongDouble describes C's type of that name.
	LongDouble() (size, align int64)
	// Invoke calls a function of the program's whose parameters are pointers, handles and ints.
	// Arguments past its last are harmless. The result means nothing if the function is void.
	Invoke(function uintptr, args [6]uintptr) int32
	// Reduce calls a program's MPI_User_function.
	Reduce(function uintptr, large bool, in, inout uintptr, count int64, datatype uintptr)
}

// pin returns the address of a variable for a callback to use, until the pinner lets go.
func pin[T any](pinner *runtime.Pinner, variable *T) uintptr {
	pinner.Pin(variable)
	return uintptr(unsafe.Pointer(variable))
}

// callbackError turns what the named callback returned into the error of the call that ran it.
func callbackError(name string, code int32) error {
	if code == 0 {
		return nil
	}
	class := errs.Class(code)
	if _, _, err := decodeError(int(code)); err != nil {
		class = errs.Other
	}
	return errs.New(class, "the program's %s function returned %d", name, code)
}

var host Host

// SetHost comes before any other call.
func SetHost(h Host) {
	host = h
	lifecycle = core.Lifecycle{Start: start, Started: useRank, Departing: departing, Guard: guardHelper}
	mpit.SetHost(mpit.Host{Environ: rankEnviron, Invoke: h.Invoke, Comm: innerComm, NewInfo: emptyInfo})
	definePredefinedTypes()
	defineMarkers()
}

var processors struct {
	sync.Mutex
	count int
}

// Attach prepares the calling thread's goroutine, and returns its BiasID. Threads is how many the program has attached.
func Attach(threads int) uintptr {
	goruntime.ReserveStack()
	debug.SetPanicOnFault(true)
	// A thread keeps its processor while it is back in C, and one that finds none free must wait
	// for the runtime's monitor, which is slow here. So each has its own, with two to spare.
	processors.Lock()
	defer processors.Unlock()
	if threads+2 > processors.count {
		processors.count = 2*threads + 2
		runtime.GOMAXPROCS(processors.count)
	}
	return goruntime.BiasID()
}

// signature is what libmpi/table says of a function.
type signature struct {
	name         string
	params       string // their names, separated by spaces, for messages only
	large        bool
	communicates bool // it may involve another rank

	agreed, fileErrors, anytime bool         // the table's attributes
	query                       uint8        // tells directQuery which function it is, or 0
	object                      handle       // the tag of the kind of object that it is for, if the table says
	manner                      mpiio.Manner // of a function that reads or writes a file

	send, recv bufferParams // both describe the one buffer of a function that has only one
	op         int8         // the index of the reduction operation, or 0 if there is none
}

// bufferParams has the indexes of the parameters that describe a buffer. It has one datatype or an
// array of them, and the other index is 0. Both are 0 if the function has no buffer.
type bufferParams struct{ address, datatype, datatypes int8 }

// call is one call from C.
type call struct {
	frame    *[16]int64 // only as long as the function has parameters, and at least 2
	function uint32
	err      error     // about the first bad argument
	on       *reporter // whose handler hears of an error; nil means the fallback's
	touching int       // one more than the argument whose memory is being tried, or 0
	result   int64
}

var errMismatch = errs.New(errs.Intern, "libmpi_abi.so and libcovey.so come from different builds")

// Call runs the function of this number, and returns the result that front.h describes.
func Call(function uint32, frame uintptr) (result int64) {
	goruntime.ReserveStack()
	c := call{frame: (*[16]int64)(shm.Pointer(frame)), function: function}
	finished := false
	defer func() {
		if !finished {
			result = c.recovered(recover())
		}
	}()
	if calls := observed.Load(); calls != nil {
		c.dispatchObserved(calls)
	} else if err := c.dispatch(); err != nil {
		c.raise(err)
	}
	if c.signature().communicates && instance != nil {
		instance.RunReductions()
	}
	finished = true
	return c.result
}

// observed is nil unless a tool watches the rank's calls.
var observed atomic.Pointer[seam.Calls]

func (c *call) dispatchObserved(calls *seam.Calls) {
	defer calls.Enter(c.signature().name).Leave()
	if err := c.dispatch(); err != nil {
		c.raise(err)
	}
}

func (c *call) signature() *signature { return &signatures[c.function] }

// recovered reports a panic. A buffer that faults while it is checked is an ordinary error. A
// later fault leaves the rank half way through a protocol, so it ends the job.
func (c *call) recovered(value any) int64 {
	if fault, ok := faultIn(value); ok && c.touching > 0 {
		c.fail(errs.Buffer, c.touching-1, "points to memory that cannot be read, at %#x", fault)
		c.raise(c.err)
		return c.result
	}
	die(c.signature().name, value)
	return 0
}

func faultIn(value any) (address uintptr, ok bool) {
	fault, ok := value.(interface{ Addr() uintptr })
	if !ok {
		return 0, false
	}
	return fault.Addr(), true
}

// die ends the job after a panic in the named activity.
func die(activity string, value any) {
	err := errs.New(errs.Intern, "%v\n\n%s", value, debug.Stack())
	if address, ok := faultIn(value); ok {
		err = errs.New(errs.Buffer, "a buffer of this call or of a pending request reaches the bad address %#x", address)
	}
	if refusal, ok := value.(datatype.DeviceError); ok {
		err = errs.New(errs.Buffer, "%w", refusal)
	}
	fatal(int(errs.ClassOf(err)), fmt.Errorf("%s: %w", activity, err))
}

// guardHelper gives background progress the same treatment as a call.
func guardHelper(run func()) {
	goruntime.ReserveStack()
	debug.SetPanicOnFault(true)
	defer func() {
		if value := recover(); value != nil {
			die("progress between calls", value)
		}
	}()
	run()
}
