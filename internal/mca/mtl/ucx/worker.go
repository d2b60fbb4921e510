//go:build ucx && cgo

package ucx

/*
#cgo CFLAGS: -Wall -Werror
#cgo LDFLAGS: -Wl,--as-needed -ldl
#include <stdbool.h>
#include <stddef.h>
void *covey_ucx_open(size_t ranks, bool asked, char *problem, size_t room);
*/
import "C"

import (
	"sync"

	"github.com/covey-mpi/covey/internal/mca/mtl"
	"github.com/covey-mpi/covey/internal/mca/mtl/native"
)

var errAbsent error

// opening keeps apart the ranks of one process, since the first loads the library.
var opening sync.Mutex

func openWorker(env mtl.Env) (mtl.Module, error) {
	opening.Lock()
	defer opening.Unlock()
	var problem [256]C.char
	table := C.covey_ucx_open(C.size_t(env.Job.Size), C.bool(env.Asked), &problem[0], C.size_t(len(problem)))
	return native.Open(env, "ucx", table, C.GoString(&problem[0]))
}
