//go:build ofi && cgo

package ofi

/*
#cgo CFLAGS: -Wall -Werror
#cgo LDFLAGS: -Wl,--as-needed -ldl
#include <stdlib.h>
#include "endpoint.h"
*/
import "C"

import (
	"fmt"
	"math/bits"
	"sync"
	"unsafe"

	"github.com/covey-mpi/covey/internal/mca/mtl"
	"github.com/covey-mpi/covey/internal/mca/mtl/native"
)

var errAbsent error

// opening keeps apart the ranks of one process, since opening changes the process's own state.
var opening sync.Mutex

func openEndpoint(env mtl.Env, provider, excluded, device string) (mtl.Module, error) {
	opening.Lock()
	defer opening.Unlock()
	id := env.Job.Sign("ofi")
	request := C.covey_ofi_request{
		provider: C.CString(provider), excluded: C.CString("," + excluded + ","), device: C.CString(device),
		uuid: C.CString(fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:16])),
		key:  C.CString(fmt.Sprintf("%x", id[:16])),
		rank: C.int(env.Rank), rank_bits: C.int(bits.Len(uint(env.Job.Size - 1))), tag_bits: C.int(env.TagBits),
		gpus: C.bool(env.GPUs && !env.Params.Bool(disableHMEM)), rdma: C.bool(env.RDMA),
	}
	var problem [256]C.char
	table := C.covey_ofi_open(&request, &problem[0], C.size_t(len(problem)))
	for _, text := range []*C.char{request.provider, request.excluded, request.device, request.uuid, request.key} {
		C.free(unsafe.Pointer(text))
	}
	return native.Open(env, "ofi", table, C.GoString(&problem[0]), nil)
}
