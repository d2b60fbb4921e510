package smcuda

import (
	"slices"

	"github.com/covey-mpi/covey/internal/mca/accelerator"
)

// A mapping takes far longer to make than most copies, but one of the program's memory must not outlast
// its message: the program may then free that memory, and CUDA leaves that undefined while it is mapped.
// So a sender copies a message into a staging area on its own GPU, which it never frees.

// area is the staging area of one GPU.
type area struct {
	key
	messages []*staged // by offset
}

// staged is a message in an area.
type staged struct {
	key
	area *area
	end  uint64
}

// alignment is that of CUDA's own allocations.
const alignment = 256

// areaOn returns nil if the device has no memory for an area, or cannot export it.
func (m *module) areaOn(device *accelerator.Device) *area {
	if a, tried := m.areas[device]; tried {
		return a
	}
	m.areas[device] = nil
	base, err := device.Allocate(m.env.Params.Int(stagingSize))
	if err != nil {
		return nil
	}
	allocation, err := m.driver.Locate(base)
	if err != nil {
		return nil
	}
	if k, err := m.keyOf(allocation, base); err == nil {
		k.Lasting = true
		m.areas[device] = &area{key: *k}
	}
	return m.areas[device]
}

// stage copies a message into the first gap that holds it. It returns nil if it cannot.
func (m *module) stage(device *accelerator.Device, address uintptr, size int) *staged {
	if size > m.env.Params.Int(stagingSize) || m.areaOn(device) == nil {
		return nil
	}
	a, i := m.areas[device], 0
	s := &staged{key: a.key, area: a}
	for ; i < len(a.messages) && s.Offset+uint64(size) > a.messages[i].Offset; i++ {
		s.Offset = (a.messages[i].end + alignment - 1) / alignment * alignment
	}
	s.end = s.Offset + uint64(size)
	if s.end > a.Size {
		return nil
	}
	c, err := device.BeginAcross(uintptr(a.Base+s.Offset), address, int64(size))
	if err != nil {
		return nil
	}
	defer c.Free()
	if c.Wait() != nil {
		return nil
	}
	a.messages = slices.Insert(a.messages, i, s)
	return s
}

func (s *staged) Release() {
	s.area.messages = slices.DeleteFunc(s.area.messages, func(other *staged) bool { return other == s })
}
