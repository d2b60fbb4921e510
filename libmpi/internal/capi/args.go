package capi

import (
	"fmt"
	"math"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/shm"
)

// The methods here check and convert the argument with index i. After a bad one they return a
// zero value, and the call reports the first.

// firstPage bounds the addresses that cannot be memory, and must not become Go pointers.
const firstPage = 4096

func (c *call) fail(class errs.Class, i int, format string, args ...any) {
	if c.err == nil {
		c.err = errs.New(class, "%s %s", strings.Fields(c.signature().params)[i], fmt.Sprintf(format, args...))
	}
}

func (c *call) number(i int) int64    { return c.frame[i] }
func (c *call) int(i int) int         { return int(c.frame[i]) }
func (c *call) address(i int) uintptr { return uintptr(c.frame[i]) }
func (c *call) handle(i int) handle   { return handle(c.frame[i]) }

func (c *call) count(i int) int64 {
	if c.frame[i] < 0 {
		c.fail(errs.Count, i, "is %d, which is negative", c.frame[i])
		return 0
	}
	return c.frame[i]
}

// length checks a number of entries.
func (c *call) length(i int) int {
	if c.int(i) < 0 {
		c.fail(errs.Arg, i, "is %d, which is negative", c.int(i))
		return 0
	}
	return c.int(i)
}

func (c *call) output(i int) unsafe.Pointer {
	if c.address(i) < firstPage {
		c.notAPointer(i)
		return nil
	}
	return shm.Pointer(c.address(i))
}

func (c *call) notAPointer(i int) {
	c.fail(errs.Arg, i, "is %#x, which is not a valid pointer", c.address(i))
}

// addressOutput checks an argument that is declared as a void * but is a void **.
func (c *call) addressOutput(i int) *uintptr { return (*uintptr)(c.output(i)) }

func (c *call) callback(i int) uintptr { return uintptr(c.output(i)) }

// The sizes of the C types of counts and displacements.
const (
	cInt   = 4
	cAint  = int(unsafe.Sizeof(uintptr(0)))
	cCount = 8
)

// wide reports whether a number that has one size, and another in a large-count twin, has 64 bits.
func (c *call) wide(size, largeSize int) bool {
	return size == cCount || largeSize == cCount && c.signature().large
}

// sized is a number in C's memory whose width may differ in a large-count twin.
type sized struct {
	pointer unsafe.Pointer
	large   bool
}

func (c *call) sized(i, size, largeSize int) sized {
	return sized{c.output(i), c.wide(size, largeSize)}
}

// numbers is an array of such, which is checked only where the function finds that it matters.
type numbers struct {
	index int
	large bool
}

func (c *call) numbers(i, size, largeSize int) numbers { return numbers{i, c.wide(size, largeSize)} }

// appendTo appends the first length numbers to list, or none if the array is bad.
func (n numbers) appendTo(list []int64, c *call, length int) []int64 {
	if n.large {
		return append(list, array[int64](n.index).slice(c, length)...)
	}
	for _, x := range array[int32](n.index).slice(c, length) {
		list = append(list, int64(x))
	}
	return list
}

func (*call) ranges(i int) array[[3]int32] { return array[[3]int32](i) }

func (c *call) string(i int) string { return unix.BytePtrToString((*byte)(c.output(i))) }

func (s sized) get() int64 {
	if s.large {
		return *(*int64)(s.pointer)
	}
	return int64(*(*int32)(s.pointer))
}

// set stores n, or MPI_UNDEFINED if that does not fit.
func (s sized) set(n int64) {
	switch {
	case s.large:
		*(*int64)(s.pointer) = n
	case n > math.MaxInt32:
		*(*int32)(s.pointer) = abiUndefined
	default:
		*(*int32)(s.pointer) = int32(n)
	}
}

// array is the index of an argument that is an array, whose length the function works out.
type array[T any] int

func (a array[T]) slice(c *call, length int) []T {
	if length <= 0 {
		return nil
	}
	if start := c.output(int(a)); start != nil {
		return unsafe.Slice((*T)(start), length)
	}
	return nil
}

// text is room for a string.
type text struct{ start *byte }

func (c *call) text(i int) text { return text{(*byte)(c.output(i))} }

// set stores as much of s as fits in size bytes with its terminator, and returns that length.
func (t text) set(s string, size int) int32 {
	room := unsafe.Slice(t.start, size)
	n := copy(room[:size-1], s)
	room[n] = 0
	return int32(n)
}

func truth(b bool) int32 {
	if b {
		return 1
	}
	return 0
}
