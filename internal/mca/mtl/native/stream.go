//go:build (ofi || ucx) && cgo

package native

/*
#include "native.h"
extern void covey_mtl_move(uintptr_t stream, void *part, size_t size, size_t offset, bool writing);
*/
import "C"

import (
	"runtime/cgo"
	"unsafe"

	"github.com/covey-mpi/covey/internal/mca/mtl"
)

// stream is an mtl.Stream that the library knows by its handle.
type stream struct {
	module *module
	handle cgo.Handle
}

func (m *module) useStream(s mtl.Stream) mtl.GPUMemory {
	m.state.move = (*[0]byte)(C.covey_mtl_move)
	m.streams++
	return stream{m, cgo.NewHandle(s)}
}

func (s stream) HoldsNext() { s.module.state.next.stream = C.uintptr_t(s.handle) }

func (s stream) Release() {
	s.handle.Delete()
	s.module.streams--
}

//export covey_mtl_move
func covey_mtl_move(handle C.uintptr_t, part unsafe.Pointer, size, offset C.size_t, writing C.bool) {
	s, _ := cgo.Handle(handle).Value().(mtl.Stream)
	if data := unsafe.Slice((*byte)(part), size); writing {
		s.Write(data, int64(offset))
	} else {
		s.Read(data, int64(offset))
	}
}
