package mpiio

import (
	"math"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/data/datatype"
)

// View is the bytes of a file that a rank sees: a type that repeats from a displacement. A
// position counts only those bytes, and an offset all of the file's.
type View struct {
	displacement int64
	tile         *datatype.Type
	ascending    bool // within one tile
}

// Whole is the view of every byte.
var Whole = View{tile: datatype.Basic(datatype.Byte, 1, 1), ascending: true}

// NewView checks a displacement and a type.
func NewView(displacement int64, tile *datatype.Type) (View, error) {
	lower, _ := tile.TrueExtent()
	switch _, extent := tile.Extent(); {
	case displacement < 0:
		return Whole, errs.New(errs.Arg, "the displacement is %d, which is negative", displacement)
	case lower < 0:
		return Whole, errs.New(errs.Type, "the file type has data at %d, which is negative", lower)
	case tile.Size() > 0 && extent <= 0:
		return Whole, errs.New(errs.Type, "the file type has the extent %d, which is not positive", extent)
	}
	return View{displacement, tile, tile.Ascending()}, nil
}

// check reports why size bytes from a position are not in the view.
func (v View) check(position, size int64) error {
	switch {
	case position < 0:
		return errs.New(errs.Arg, "the offset is negative")
	case size == 0:
		return nil
	case v.tile.Size() == 0:
		return errs.New(errs.Type, "the file type holds no data, so it has no room for %d bytes", size)
	}
	_, extent := v.tile.Extent()
	lower, length := v.tile.TrueExtent()
	reach, fits := datatype.Multiply((position+size-1)/v.tile.Size(), extent)
	if position > math.MaxInt64-size || !fits || reach > maxOffset-min(v.displacement, maxOffset)-min(lower+length, maxOffset) {
		return errs.New(errs.Arg, "the offset is past the end of the largest file")
	}
	return nil
}

// maxOffset leaves room for the arithmetic of windows.
const maxOffset = 1 << 62

func (v View) pieces(position, size int64, visit func(offset, length int64) bool) {
	v.tile.Pieces(position, size, func(offset, length int64) bool { return visit(v.displacement+offset, length) })
}

// Offset returns where a position lies in the file.
func (v View) Offset(position int64) int64 {
	at := v.displacement
	v.pieces(position, 1, func(offset, _ int64) bool {
		at = offset
		return false
	})
	return at
}

// ascends reports whether the offsets of size bytes from a position rise.
func (v View) ascends(position, size int64) bool {
	_, extent := v.tile.Extent()
	_, length := v.tile.TrueExtent()
	return size == 0 || v.ascending && (length <= extent || position%v.tile.Size()+size <= v.tile.Size())
}

// below returns how many of size ascending bytes from a position lie before an offset.
func (v View) below(offset, position, size int64) int64 {
	var low int64
	for low < size {
		if middle := low + (size-low)/2; v.Offset(position+middle) < offset {
			low = middle + 1
		} else {
			size = middle
		}
	}
	return low
}

// end returns the first position that a file of this size does not hold.
func (v View) end(size int64) int64 {
	if v.tile.Size() == 0 || size <= v.displacement {
		return 0
	}
	// Only the tiles that reach the end need a look.
	_, extent := v.tile.Extent()
	lower, length := v.tile.TrueExtent()
	end := max(size-v.displacement-lower-length, 0) / extent * v.tile.Size()
	v.pieces(end, maxOffset, func(offset, length int64) bool {
		end += min(length, max(size-offset, 0))
		return offset+length < size
	})
	return end
}

// envelope returns offsets between which size bytes from a position lie.
func (v View) envelope(position, size int64) (low, high int64) {
	if v.ascends(position, size) {
		return v.Offset(position), v.Offset(position+size-1) + 1
	}
	_, extent := v.tile.Extent()
	lower, length := v.tile.TrueExtent()
	first := v.displacement + lower
	return first + position/v.tile.Size()*extent, first + (position+size-1)/v.tile.Size()*extent + length
}
