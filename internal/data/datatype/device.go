package datatype

import (
	"fmt"
	"runtime"
	"slices"
	"sort"
	"sync"
	"weak"

	"github.com/covey-mpi/covey/internal/mca/accelerator"
)

// A buffer in GPU memory is one whose layout names a device. It is never Contiguous, so code that
// knows nothing of GPUs reaches it only through Pack, Unpack and Copy. If its data is one
// block, its base is nil, its layout is that of plain bytes, and its skip is the block's address.

// DeviceError is the panic of a Pack, Unpack or Copy that the GPU's driver has refused.
type DeviceError struct{ Err error }

func (e DeviceError) Error() string { return fmt.Sprintf("copying GPU memory: %v", e.Err) }

// Address returns the address of the first instance's lowest byte, for a buffer in host memory.
func (b Buffer) Address() uintptr { return uintptr(b.base) }

// On returns a buffer, which is not empty, as one in the memory of a device.
func (b Buffer) On(device *accelerator.Device) Buffer {
	if b.layout == nil {
		return Buffer{size: b.size, layout: plainBytes.on(device), skip: int64(uintptr(b.base))}
	}
	b.layout = b.layout.on(device)
	return b
}

// Device returns the GPU that holds b, or nil.
func (b Buffer) Device() *accelerator.Device {
	if b.layout == nil {
		return nil
	}
	return b.layout.device
}

// DeviceAddress returns the address of a buffer that is one block of GPU memory, or 0.
func (b Buffer) DeviceAddress() uintptr {
	if b.base != nil {
		return 0
	}
	return uintptr(b.skip)
}

var plainBytes = Basic(Byte, 1, 1)

// deviceLayouts holds the one layout for each type and device, so that equal buffers compare equal.
var deviceLayouts sync.Map

type layoutKey struct {
	host   weak.Pointer[Type]
	device *accelerator.Device
}

func (t *Type) on(device *accelerator.Device) *Type {
	key := layoutKey{weak.Make(t), device}
	layout, found := deviceLayouts.Load(key)
	if !found {
		like := *t
		// The two lists may lie in t's own allocation, which the map must not keep alive.
		like.device, like.runs, like.parts = device, slices.Clone(t.runs), slices.Clone(t.parts)
		layout, found = deviceLayouts.LoadOrStore(key, &like)
		if !found {
			runtime.AddCleanup(t, func(key layoutKey) { deviceLayouts.Delete(key) }, key)
		}
	}
	return layout.(*Type)
}

// Stage starts the copy between all of b, which is on a device, and c.Stage, which is large enough.
func (b Buffer) Stage(c *accelerator.Copy) {
	t, w := b.layout, rowWalker{c, b.size}
	if address := b.DeviceAddress(); address != 0 {
		c.Add(accelerator.Rows{Address: address, Width: b.size, Count: 1})
		return
	}
	instances := t.instances(b.skip + b.size)
	w.run(&instances, uintptr(b.base)-uintptr(t.data.low), b.skip)
}

// rowWalker is a cursor that has a driver do the copying.
type rowWalker struct {
	copy *accelerator.Copy
	left int64
}

func (w *rowWalker) walk(runs []run, origin uintptr, skip int64) {
	i := sort.Search(len(runs), func(i int) bool { return runs[i].start > skip }) - 1
	for skip -= runs[i].start; i < len(runs) && w.left > 0; i, skip = i+1, 0 {
		w.run(&runs[i], origin, skip)
	}
}

func (w *rowWalker) run(r *run, origin uintptr, skip int64) {
	for i, skip := skip/r.size, skip%r.size; i < r.count && w.left > 0; i, skip = i+1, 0 {
		address := origin + uintptr(r.offset+r.place(i))
		if r.body != nil {
			w.walk(r.body, address, skip)
			continue
		}
		if r.table != nil {
			w.table(r.table, address, skip)
			continue
		}
		rows := accelerator.Rows{Address: address + uintptr(skip), Width: min(r.size-skip, w.left), Count: 1}
		if rows.Width == r.size {
			rows.Count, rows.Pitch = r.evenlySpaced(i, min(r.count-i, w.left/r.size))
		}
		w.copy.Add(rows)
		w.left -= rows.Width * rows.Count
		i += rows.Count - 1
	}
}

func (w *rowWalker) table(t *table, origin uintptr, skip int64) {
	var r run
	for i, skip := t.find(skip); i+1 < len(t.rows) && w.left > 0; i, skip = i+1, 0 {
		t.expand(&r, i)
		w.run(&r, origin, skip)
	}
}

// evenlySpaced returns how many repetitions from the first, up to a limit, are a pitch apart.
func (r *run) evenlySpaced(first, limit int64) (count, pitch int64) {
	if r.places == nil || limit == 1 {
		return limit, r.stride
	}
	count, pitch = 2, r.place(first+1)-r.place(first)
	for count < limit && r.place(first+count)-r.place(first+count-1) == pitch {
		count++
	}
	return count, pitch
}

// walkDevice goes through pinned memory, because a copy to a device from any other may be
// incomplete when the driver says that it is done.
func (b Buffer) walkDevice(packed []byte, offset int64, packing bool) {
	for end := min(offset+int64(len(packed)), b.size); offset < end; {
		n := min(end-offset, accelerator.StageSize)
		if piece := b.Slice(offset, n); packing {
			c := piece.download()
			copy(packed[:n], c.Stage)
			c.Free()
		} else {
			piece.upload(packed[:n])
		}
		packed, offset = packed[n:], offset+n
	}
}

// download returns a complete copy whose stage holds b.
func (b Buffer) download() *accelerator.Copy {
	c, err := b.Device().Begin(accelerator.ToHost)
	must(err)
	b.Stage(c)
	must(c.Wait())
	return c
}

func (b Buffer) upload(packed []byte) {
	c, err := b.Device().Begin(accelerator.ToDevice)
	must(err)
	copy(c.Stage, packed)
	b.Stage(c)
	must(c.Wait())
	c.Free()
}

// copyFromDevice is Copy when dst is not Contiguous.
func copyFromDevice(dst, src Buffer) {
	if dst.DeviceAddress() != 0 && src.DeviceAddress() != 0 {
		c, err := dst.Device().BeginAcross(dst.DeviceAddress(), src.DeviceAddress(), src.size)
		must(err)
		must(c.Wait())
		c.Free()
		return
	}
	for offset := int64(0); offset < src.size; offset += accelerator.StageSize {
		n := min(src.size-offset, accelerator.StageSize)
		c := src.Slice(offset, n).download()
		dst.Unpack(c.Stage[:n], offset)
		c.Free()
	}
}

func must(err error) {
	if err != nil {
		panic(DeviceError{err})
	}
}
