package datatype

import "iter"

// Memory yields the address and the size of each stretch of memory that holds some of b's data.
func (b Buffer) Memory() iter.Seq2[uintptr, int64] {
	return func(yield func(address uintptr, size int64) bool) {
		switch t := b.layout; {
		case b.size == 0:
		case t == nil || t.dense:
			yield(uintptr(b.base)+uintptr(b.skip), b.size)
		default:
			skip, left := b.skip%t.size, b.size
			origin := b.skip/t.size*t.extent() - t.data.low
			for offset, size := range t.Stretches((skip+b.size-1)/t.size + 1) {
				passed := min(skip, size)
				taken := min(size-passed, left)
				if taken > 0 && !yield(uintptr(b.base)+uintptr(origin+offset+passed), taken) || taken == left {
					return
				}
				skip, left = skip-passed, left-taken
			}
		}
	}
}
