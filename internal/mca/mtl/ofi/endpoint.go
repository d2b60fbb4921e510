//go:build ofi && cgo

package ofi

/*
#cgo CFLAGS: -Wall -Werror
#cgo LDFLAGS: -Wl,--as-needed -ldl
#include <stdlib.h>
void *covey_ofi_open(const char *provider, const char *excluded, char *problem, size_t room);
*/
import "C"

import (
	"sync"
	"unsafe"

	"github.com/covey-mpi/covey/internal/mca/mtl"
	"github.com/covey-mpi/covey/internal/mca/mtl/native"
)

var errAbsent error

// opening keeps apart the ranks of one process, since opening changes the process's own state.
var opening sync.Mutex

func openEndpoint(env mtl.Env, provider, excluded string) (mtl.Module, error) {
	opening.Lock()
	defer opening.Unlock()
	cProvider, cExcluded := C.CString(provider), C.CString(","+excluded+",")
	defer C.free(unsafe.Pointer(cProvider))
	defer C.free(unsafe.Pointer(cExcluded))
	var problem [256]C.char
	table := C.covey_ofi_open(cProvider, cExcluded, &problem[0], C.size_t(len(problem)))
	return native.Open(env, "ofi", table, C.GoString(&problem[0]))
}
