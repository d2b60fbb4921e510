package capi

import (
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/shm"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/op"
)

// A direct constructor only finds a type in recentTypes. Its arguments need no other check, since they
// equal those that made that type.

// remake serves a constructor whose old type is argument i, and whose new one comes last.
func (d *direct) remake(combiner int32, integers []int32, addresses []int, i, last int) bool {
	old := [...]*dataType{namedType(d.handle(i))}
	return d.reuse(&recipe{combiner: combiner, integers: integers, addresses: addresses, types: old[:]}, last)
}

func (d *direct) reuse(r *recipe, last int) bool {
	out := output[handle](d, last)
	return out != nil && r.reuse(r.recentHash(), out)
}

func (d *direct) int32(i int) int32 { return int32(d.args[i]) }

// shortArray returns the array in argument i, whose length is argument 0. It is nil unless three such fit a small recipe.
func shortArray[T any](d *direct, i int) []T {
	first := output[T](d, i)
	if first == nil || uint64(d.args[0]) > (smallRecipe-2)/3 {
		return nil
	}
	return unsafe.Slice(first, d.args[0])
}

// integers fills room with argument 0 and then the arrays in the next arguments. It returns nil if one is bad.
func (d *direct) integers(room *[smallRecipe]int32, arrays int) []int32 {
	room[0] = d.int32(0)
	n := 1
	for i := range arrays {
		array := shortArray[int32](d, 1+i)
		if array == nil {
			return nil
		}
		n += copy(room[n:], array)
	}
	return room[:n]
}

func (d *direct) directTypeContiguous() bool {
	return d.remake(abiCombinerContiguous, []int32{d.int32(0)}, nil, 1, 2)
}

func (d *direct) directTypeVector() bool {
	return d.remake(abiCombinerVector, []int32{d.int32(0), d.int32(1), d.int32(2)}, nil, 3, 4)
}

func (d *direct) directTypeCreateHvector() bool {
	return d.remake(abiCombinerHvector, []int32{d.int32(0), d.int32(1)}, []int{d.int(2)}, 3, 4)
}

func (d *direct) directTypeCreateResized() bool {
	return d.remake(abiCombinerResized, nil, []int{d.int(1), d.int(2)}, 0, 3)
}

func (d *direct) directTypeIndexed() bool {
	var room [smallRecipe]int32
	return d.remake(abiCombinerIndexed, d.integers(&room, 2), nil, 3, 4)
}

func (d *direct) directTypeCreateHindexed() bool {
	var room [smallRecipe]int32
	return d.remake(abiCombinerHindexed, d.integers(&room, 1), shortArray[int](d, 2), 3, 4)
}

func (d *direct) directTypeCreateIndexedBlock() bool {
	room, displacements := [smallRecipe]int32{d.int32(0), d.int32(1)}, shortArray[int32](d, 2)
	return d.remake(abiCombinerIndexedBlock, room[:2+copy(room[2:], displacements)], nil, 3, 4)
}

func (d *direct) directTypeCreateSubarray() bool {
	var room [smallRecipe]int32
	n := len(d.integers(&room, 3))
	room[n] = d.int32(4)
	return d.remake(abiCombinerSubarray, room[:n+1], nil, 5, 6)
}

func (d *direct) directTypeCreateStruct() bool {
	var room [smallRecipe]int32
	var types [smallRecipe / 3]*dataType
	handles := shortArray[handle](d, 3)
	for i, h := range handles {
		types[i] = namedType(h)
	}
	return d.reuse(&recipe{
		combiner: abiCombinerStruct, integers: d.integers(&room, 1), addresses: shortArray[int](d, 2), types: types[:len(handles)],
	}, 4)
}

// typeAt returns the type whose handle argument 0 points to, or nil.
func (d *direct) typeAt() (*dataType, *handle) {
	h := output[handle](d, 0)
	if h == nil || observed.Load() != nil {
		return nil, nil
	}
	return typeOf(*h), h
}

func (d *direct) directTypeCommit() bool {
	t, _ := d.typeAt()
	if t != nil && !t.committed.Load() {
		t.commitLayout()
	}
	return t != nil
}

func (d *direct) directTypeFree() bool {
	t, h := d.typeAt()
	if t == nil || t.newest != nil || t.freed.Load() {
		return false
	}
	t.freed.Store(true) // first, since another thread may reuse the type as soon as it is released
	if !t.holds.releaseToCache() {
		t.freed.Store(false)
		return false
	}
	*h = abiDatatypeNull
	return true
}

func (d *direct) directPack() bool   { return d.pack(0, 3, true) }
func (d *direct) directUnpack() bool { return d.pack(3, 0, false) }

// pack copies between the area in one argument and the packed buffer in another, which has its length and
// the position after it.
func (d *direct) pack(dataArg, packedArg int, packing bool) bool {
	t, count, position := typeOf(d.handle(dataArg+2)), d.args[dataArg+1], output[int32](d, packedArg+2)
	if t == nil || !t.shallow || t.Size() > maxInt || count < 0 || position == nil || commOf(d.handle(6)) == nil ||
		min(uintptr(d.args[dataArg]), uintptr(d.args[packedArg])) < firstPage || gpus.possible() || observed.Load() != nil {
		return false
	}
	at, size := int64(*position), count*t.Size()
	if at < 0 || size > d.args[packedArg+1]-at {
		return false
	}
	packed := shm.Bytes(uintptr(d.args[packedArg]+at), int(size))
	t.At(shm.Pointer(uintptr(d.args[dataArg])), 0, count).CopyDirect(packed, packing)
	*position += int32(size)
	return true
}

func (d *direct) directPackSize() bool {
	t := typeOf(d.handle(1))
	return t != nil && t.committed.Load() && t.Size() <= maxInt && d.args[0] >= 0 && commOf(d.handle(2)) != nil && d.answer(3, d.args[0]*t.Size())
}

func (d *direct) directReduceLocal() bool {
	t := typeOf(d.handle(3))
	kernel := d.kernel(4, t)
	a, readable := memory(d.args[0], d.args[2], d.handle(3))
	b, writable := memory(d.args[1], d.args[2], d.handle(3))
	if kernel == nil || !readable || !writable || datatype.Overlap(datatype.Bytes(a), datatype.Bytes(b)) || observed.Load() != nil {
		return false
	}
	d.begun = true
	op.Apply(kernel, b, a, b)
	return true
}
