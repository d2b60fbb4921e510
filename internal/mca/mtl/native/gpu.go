//go:build (ofi || ucx) && cgo

package native

/*
#include "native.h"

static int do_register(covey_mtl *m, uintptr_t base, size_t size, int ordinal, covey_gpu_memory *out) {
    COVEY_IN_GPU_CONTEXT(m);
    return m->register_gpu(m, base, size, ordinal, out);
}
static void do_release(covey_mtl *m, covey_gpu_memory memory) { m->release_gpu(memory); }
static void set_context(covey_mtl *m, uintptr_t context, uintptr_t enter, uintptr_t leave) {
    m->gpu.context = context;
    m->gpu.enter = (int (*)(uintptr_t, int *))enter;
    m->gpu.leave = (void (*)(int))leave;
}
*/
import "C"

import (
	"slices"

	"github.com/covey-mpi/covey/internal/mca/accelerator"
	"github.com/covey-mpi/covey/internal/mca/mtl"
)

// gpuMemory is one of the program's allocations on a GPU, registered whole. No other ever has its ID,
// so it cannot go stale.
type gpuMemory struct {
	accelerator.Allocation
	module  *module
	library C.covey_gpu_memory
	refused bool // which is not worth asking again
	users   int
}

// maxGPUMemories bounds the registrations that no operation uses, since nothing tells of a free.
const maxGPUMemories = 32

// useGPU serves only the first context that it meets, since UCX binds its streams to that.
func (m *module) useGPU(place accelerator.Place) mtl.GPUMemory {
	if m.gpu == nil {
		m.gpu = place.Device
		C.set_context(m.state, C.uintptr_t(place.Context), C.uintptr_t(place.Enter), C.uintptr_t(place.Leave))
	}
	if m.gpu != place.Device {
		return nil
	}
	m.state.gpu.users++
	g := m.registerGPU(place)
	g.users++
	if g.refused {
		g.Release()
		return nil
	}
	return g
}

func (m *module) registerGPU(place accelerator.Place) *gpuMemory {
	if i := slices.IndexFunc(m.gpuMemories, func(g *gpuMemory) bool { return g.ID == place.ID }); i >= 0 {
		g := m.gpuMemories[i]
		m.gpuMemories = append(slices.Delete(m.gpuMemories, i, i+1), g)
		return g
	}
	excess := len(m.gpuMemories) + 1 - maxGPUMemories
	m.dropGPUMemories(func(old *gpuMemory) bool {
		freed := old.Base < place.Base+place.Size && place.Base < old.Base+old.Size
		excess--
		return old.users == 0 && (freed || excess >= 0)
	})
	var library C.covey_gpu_memory
	refused := C.do_register(m.state, C.uintptr_t(place.Base), C.size_t(place.Size), C.int(place.Ordinal), &library) != 0
	g := &gpuMemory{Allocation: place.Allocation, module: m, library: library, refused: refused}
	m.gpuMemories = append(m.gpuMemories, g)
	return g
}

func (m *module) dropGPUMemories(unwanted func(*gpuMemory) bool) {
	m.gpuMemories = slices.DeleteFunc(m.gpuMemories, func(g *gpuMemory) bool {
		gone := unwanted(g)
		if gone && !g.refused {
			C.do_release(m.state, g.library)
		}
		return gone
	})
}

func (g *gpuMemory) HoldsNext() {
	next := &g.module.state.next
	next.on_gpu, next.descriptor = true, g.library.descriptor
}

func (g *gpuMemory) Release() {
	g.users--
	g.module.state.gpu.users--
}
