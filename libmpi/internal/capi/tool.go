package capi

import (
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/shm"
	"github.com/covey-mpi/covey/internal/components"
	"github.com/covey-mpi/covey/internal/core"
)

// tools is the state of MPI_T, which lives apart from MPI_Init and MPI_Finalize. Its functions
// run with the lock held.
var tools struct {
	sync.Mutex
	users    int
	rank     *core.Instance // nil until it has started
	starting bool           // the rank has taken the settings
	settings []string       // what tools have written, as entries of an environment
	params   *param.Registry
	cvars    []param.Entry
	after    func() // a callback of the program's, for when the lock is free
	next     handle
	handles  map[handle]any
}

// tool runs a function of MPI_T.
func (c *call) tool(run func() int) error {
	if after := c.toolLocked(run); after != nil {
		after()
	}
	return nil
}

func (c *call) toolLocked(run func() int) (after func()) {
	tools.Lock()
	defer tools.Unlock()
	if c.result = abiTErrNotInitialized; tools.users > 0 || c.signature().anytime {
		c.result = int64(run())
	}
	after, tools.after = tools.after, nil
	return after
}

// startRank starts the rank with what tools have written, and shows it to them.
func startRank(config core.Config) (*core.Instance, error) {
	tools.Lock()
	config.Environ, tools.starting = slices.Concat(config.Environ, tools.settings), true
	tools.Unlock()
	rank, err := components.Start(config)
	if err == nil {
		tools.Lock()
		tools.rank, tools.params = rank, rank.Params()
		tools.Unlock()
	}
	return rank, err
}

func loadParams(settings []string) (*param.Registry, error) {
	return param.Load(components.All().Frameworks(), slices.Concat(rankEnviron(), settings))
}

func (*call) mpiTInitThread(required int, provided *int32) int {
	if _, known := threadLevels[required]; !known {
		return abiTErrInvalid
	}
	if tools.rank == nil && tools.users == 0 {
		params, err := loadParams(tools.settings)
		if err != nil {
			return abiTErrCannotInit
		}
		tools.params = params
	}
	if tools.users++; tools.users == 1 {
		tools.cvars, tools.handles = tools.params.Entries(), map[handle]any{}
	}
	return give(provided, int32(required))
}

func (*call) mpiTFinalize() int {
	if tools.users--; tools.users == 0 {
		tools.handles = nil
		listeners.Store(nil)
	}
	return 0
}

// optional returns nil for an address that is no memory.
func optional[T any](address uintptr) *T {
	if address < firstPage {
		return nil
	}
	return (*T)(shm.Pointer(address))
}

// offer sets an output that the program may have left out.
func offer[T any](out *T, value T) {
	if out != nil {
		*out = value
	}
}

// give sets an output that is the point of the call.
func give[T any](out *T, value T) int {
	if out == nil {
		return abiTErrInvalid
	}
	*out = value
	return 0
}

// offerString stores what fits of s. With no room it gives the room that s needs.
func offerString(out *byte, room *int32, s string) {
	switch {
	case room == nil:
	case out == nil || *room <= 0:
		*room = int32(len(s) + 1)
	default:
		*room = text{out}.set(s, min(int(*room), len(s)+1)) + 1
	}
}

// offerInfo gives a new info object. Nothing in MPI_T has hints.
func offerInfo(out *handle) int {
	if out != nil && publishInfo(out) != nil {
		return abiTErrMemory
	}
	return 0
}

// giveIndex looks a name up.
func giveIndex[T any](out *int32, name *byte, list []T, nameOf func(T) string) int {
	if name == nil {
		return abiTErrInvalid
	}
	i := slices.IndexFunc(list, func(item T) bool { return nameOf(item) == unix.BytePtrToString(name) })
	if i < 0 {
		return abiTErrInvalidName
	}
	return give(out, int32(i))
}

// giveHandle never uses a number twice, so a freed handle stays invalid.
func giveHandle(out *handle, object any) int {
	if out == nil {
		return abiTErrInvalid
	}
	tools.next++
	*out = firstPage + tools.next
	tools.handles[*out] = object
	return 0
}

// toolObject returns nil unless h is a handle of a T.
func toolObject[T any](h handle) *T {
	object, _ := tools.handles[h].(*T)
	return object
}

// freeHandle reports whether h was a handle of a T. The null handles are zero.
func freeHandle[T any](h *handle) bool {
	if h == nil || toolObject[T](*h) == nil {
		return false
	}
	delete(tools.handles, *h)
	*h = 0
	return true
}

func outside[T any](list []T, index int) bool { return index < 0 || index >= len(list) }
