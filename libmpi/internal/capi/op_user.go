package capi

import (
	"math"
	"runtime"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/errs"
)

// userReduction adapts a program's function, which sets its second operand and expects the
// datatype's own layout.
type userReduction struct {
	function uintptr
	large    bool
	t        *dataType
}

func (o *operation) reductionOn(t *dataType) *userReduction {
	u := o.latest.Load()
	if u != nil && u.t == t {
		return u
	}
	u = &userReduction{o.function, o.large, t}
	if !t.predefined {
		// The function gets the type's handle and may ask about it, even if the program has freed it.
		t.holds.Add(1)
		runtime.AddCleanup(u, (*dataType).release, t)
	}
	o.latest.Store(u)
	return u
}

func (u *userReduction) Combine(dst []byte, first, second *byte) {
	if len(dst) == 0 {
		return
	}
	a, b := unsafe.Slice(first, len(dst)), unsafe.Slice(second, len(dst))
	lower, _ := u.t.TrueExtent()
	in, inout := addressOf(a)-uintptr(lower), addressOf(dst)-uintptr(lower)
	if !u.t.Dense() || in == inout || (in|inout)%uintptr(u.t.Align()) != 0 {
		u.stage(dst, a, b)
		return
	}
	if &dst[0] != &b[0] {
		copy(dst, b)
	}
	u.call(in, inout, int64(len(dst))/u.t.Size())
	runtime.KeepAlive(&a[0])
	runtime.KeepAlive(&dst[0])
}

// call runs the function on count elements. Those in Go's heap stay where they are while they are alive.
func (u *userReduction) call(in, inout uintptr, count int64) {
	for done := int64(0); done < count; done += math.MaxInt32 {
		offset := uintptr(done * u.t.extent())
		host.Reduce(u.function, u.large, in+offset, inout+offset, min(count-done, math.MaxInt32), uintptr(u.t.handle))
	}
	runtime.KeepAlive(u)
}

// stagingSize is how much of an operand is laid out at a time, so that it stays in the cache.
const stagingSize = 64 << 10

// stage combines copies of the operands that have the datatype's layout.
func (u *userReduction) stage(dst, a, b []byte) {
	t, count := u.t, int64(len(dst))/u.t.Size()
	step := max(t.extent(), -t.extent())
	batch := int64(1)
	if step > 0 {
		batch = min(count, max(stagingSize/step, 1))
	}
	// A function may copy whole structs, so there is room for an extent either side of the data.
	// The origin keeps the alignment that malloc would give it.
	lower, length := t.TrueExtent()
	reach, margin := (batch-1)*t.extent(), min(step, stagingSize)
	low, high := (lower+min(reach, 0)-margin)&^15, (lower+length+max(reach, 0)+margin+15)&^15
	withScratch(2*(high-low), func(room []byte) {
		x, y := room[:high-low], room[high-low:]
		for done := int64(0); done < count; done += batch {
			n, offset := min(batch, count-done), done*t.Size()
			t.At(unsafe.Pointer(&x[0]), -low, n).Unpack(a[offset:][:n*t.Size()], 0)
			result := t.At(unsafe.Pointer(&y[0]), -low, n)
			result.Unpack(b[offset:][:n*t.Size()], 0)
			u.call(addressOf(x)-uintptr(low), addressOf(y)-uintptr(low), n)
			result.Pack(dst[offset:][:n*t.Size()], 0)
		}
	})
}

var scratches = sync.Pool{New: func() any { return new([]byte) }}

// withScratch lends memory that is aligned for any type. A sparse type may span more than the
// machine has, so a large stretch is only reserved.
func withScratch(size int64, use func(room []byte)) {
	if size < 0 || size > 64<<20 {
		room, err := unix.Mmap(-1, 0, int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
		if err != nil {
			panic(errs.New(errs.NoMem, "no room for two elements of the datatype, which span %d bytes: %w", size, err))
		}
		defer unix.Munmap(room) //nolint:errcheck // it is a whole mapping
		use(room)
		return
	}
	room := scratches.Get().(*[]byte)
	defer scratches.Put(room)
	if int64(len(*room)) < size {
		*room = make([]byte, max(size, stagingSize)) // Go starts so large an object on a page
	}
	use((*room)[:size])
}
