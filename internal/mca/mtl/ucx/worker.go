//go:build ucx && cgo

package ucx

/*
#cgo CFLAGS: -Wall -Werror
#cgo LDFLAGS: -Wl,--as-needed -ldl
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
bool covey_ucx_choose_hooks(bool wanted);
void covey_ucx_forget(uintptr_t start, size_t size);
void *covey_ucx_open(size_t ranks, bool asked, bool rdma, char *problem, size_t room);
*/
import "C"

import (
	"sync"

	"github.com/covey-mpi/covey/internal/mca/mtl"
	"github.com/covey-mpi/covey/internal/mca/mtl/native"
	"github.com/covey-mpi/covey/internal/mca/rcache"
)

var errAbsent error

// process is what the ranks of one process share, since the first loads the library.
var process struct {
	sync.Mutex
	chosen, hooked bool          // whether UCX hooks the C library, and so caches registrations
	guard          *rcache.Guard // of that cache; nil until a worker has opened
}

// openWorker lets UCX cache registrations where it has a device, unless a Go program's heap cannot be watched.
func openWorker(env mtl.Env, hasDevice bool) (mtl.Module, error) {
	process.Lock()
	defer process.Unlock()
	if !process.chosen {
		process.chosen, process.hooked = true, bool(C.covey_ucx_choose_hooks(C.bool(hasDevice && (env.CProgram || rcache.Available()))))
	}
	var problem [256]C.char
	table := C.covey_ucx_open(C.size_t(env.Job.Size), C.bool(env.Asked), C.bool(env.RDMA), &problem[0], C.size_t(len(problem)))
	var admit func([]byte) bool
	if process.hooked && problem[0] == 0 {
		if process.guard == nil {
			process.guard = rcache.NewGuard(forget, env.CProgram)
		}
		admit = process.guard.Admit
	}
	return native.Open(env, "ucx", table, C.GoString(&problem[0]), admit)
}

func forget(s rcache.Span) { C.covey_ucx_forget(C.uintptr_t(s.Start), C.size_t(s.End-s.Start)) }
