// Package mpit is MPI's tool information interface, MPI_T: control variables, performance variables,
// events and their categories. It works before MPI_Init and after MPI_Finalize. Its functions take
// C's arguments, return codes of their own, and reach no error handler.
package mpit

import (
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/shm"
	"github.com/covey-mpi/covey/internal/components"
	"github.com/covey-mpi/covey/internal/core"
)

// Host is what MPI_T needs of the C API.
type Host struct {
	Environ func() []string                               // the environment that a rank would start with
	Invoke  func(function uintptr, args [6]uintptr) int32 // calls a function of the program's
	Comm    func(h uintptr) *core.Comm                    // nil unless h is a communicator
	NewInfo func() (uintptr, error)                       // makes an empty info object
}

var host Host

// SetHost comes before any other call.
func SetHost(h Host) { host = h }

// handle is a C handle.
type handle = uintptr

// firstPage bounds the addresses that cannot be memory, and the predefined handles.
const firstPage = 4096

// state is guarded by its mutex, as are the objects of its handles.
var state struct {
	sync.Mutex
	users    int            // calls of MPI_T_init_thread, less those of MPI_T_finalize
	rank     *core.Instance // nil until it has started
	starting bool           // the rank has taken the settings
	settings []string       // what tools have written, as entries of an environment
	params   *param.Registry
	cvars    []param.Entry
	after    func() // a callback of the program's, for when the lock is free
	next     handle
	handles  map[handle]any
}

// Functions has a method for each function, such as CvarRead for MPI_T_cvar_read. They need the
// lock, so they are called only through Run.
var Functions functions

type functions struct{}

// Run runs one of the Functions, and returns its code. Unless anytime is set, MPI_T must be initialized.
func Run(anytime bool, function func() int) int {
	code, after := runWithLock(anytime, function)
	if after != nil {
		after()
	}
	return code
}

func runWithLock(anytime bool, function func() int) (code int, after func()) {
	state.Lock()
	defer state.Unlock()
	if state.users == 0 && !anytime {
		return abiTErrNotInitialized, nil
	}
	code = function()
	after, state.after = state.after, nil
	return code, after
}

// StartRank starts the rank with the control variables that tools have written.
func StartRank(config core.Config) (*core.Instance, error) {
	state.Lock()
	config.Environ, state.starting = slices.Concat(config.Environ, state.settings), true
	state.Unlock()
	rank, err := components.Start(config)
	if err == nil {
		state.Lock()
		state.rank, state.params = rank, rank.Params()
		state.Unlock()
	}
	return rank, err
}

func loadParams(settings []string) (*param.Registry, error) {
	environ := slices.Concat(host.Environ(), settings)
	return param.Load(components.Load(environ).Frameworks(), environ)
}

func (functions) InitThread(required int, provided *int32) int {
	if !slices.Contains([]int{abiThreadSingle, abiThreadFunneled, abiThreadSerialized, abiThreadMultiple}, required) {
		return abiTErrInvalid
	}
	if state.rank == nil && state.users == 0 {
		params, err := loadParams(state.settings)
		if err != nil {
			return abiTErrCannotInit
		}
		state.params = params
	}
	state.users++
	if state.users == 1 {
		state.cvars, state.handles = state.params.Entries(), map[handle]any{}
	}
	return store(provided, int32(required))
}

func (functions) Finalize() int {
	state.users--
	if state.users == 0 {
		state.handles = nil
		registrations.Store(nil)
	}
	return 0
}

// Pointer returns nil for an address that is no memory.
func Pointer[T any](address uintptr) *T {
	if address < firstPage {
		return nil
	}
	return (*T)(shm.Pointer(address))
}

// storeOptional sets an output that the program may have left out.
func storeOptional[T any](out *T, value T) {
	if out != nil {
		*out = value
	}
}

// store sets an output that is the point of the call.
func store[T any](out *T, value T) int {
	if out == nil {
		return abiTErrInvalid
	}
	*out = value
	return 0
}

// storeString stores what fits of s in size bytes, and how many it took. Without a buffer it stores
// only the size that s needs.
func storeString(out *byte, size *int32, s string) {
	switch {
	case size == nil:
	case out == nil || *size <= 0:
		*size = int32(len(s) + 1)
	default:
		s = s[:min(len(s), int(*size)-1)]
		*size = int32(copy(unsafe.Slice(out, len(s)+1), s+"\x00"))
	}
}

// storeInfo stores a new info object, if the program wants one. Nothing in MPI_T has hints.
func storeInfo(out *handle) int {
	if out == nil {
		return 0
	}
	h, err := host.NewInfo()
	if err != nil {
		return abiTErrMemory
	}
	return store(out, h)
}

// storeIndex looks a name up.
func storeIndex[T any](out *int32, name *byte, list []T, nameOf func(T) string) int {
	if name == nil {
		return abiTErrInvalid
	}
	i := slices.IndexFunc(list, func(item T) bool { return nameOf(item) == unix.BytePtrToString(name) })
	if i < 0 {
		return abiTErrInvalidName
	}
	return store(out, int32(i))
}

// newHandle never uses a number twice, so a freed handle stays invalid.
func newHandle(out *handle, object any) int {
	if out == nil {
		return abiTErrInvalid
	}
	state.next++
	*out = firstPage + state.next
	state.handles[*out] = object
	return 0
}

// lookup returns nil unless h is a handle of a T.
func lookup[T any](h handle) *T {
	object, _ := state.handles[h].(*T)
	return object
}

// with acts on the object of a handle.
func with[T any](h handle, act func(object *T) int) int {
	if object := lookup[T](h); object != nil {
		return act(object)
	}
	return abiTErrInvalidHandle
}

// freeHandle returns the code invalid unless h is a handle of a T. The null handles are zero.
func freeHandle[T any](h *handle, invalid int) int {
	if h == nil || lookup[T](*h) == nil {
		return invalid
	}
	delete(state.handles, *h)
	return store(h, 0)
}

func outside[T any](list []T, index int) bool { return index < 0 || index >= len(list) }
