package datatype

import "math"

// The limits of the compact forms. With them a block of a long indexed type takes at most 32 bytes.
const (
	fewRuns      = 8 // fewer stay runs
	placesPerRun = 8 // of 4 bytes each
	blocksPerRun = 3 // a run takes 96 bytes, and a row of a table 16
)

// compile returns the runs of t, which consists of the blocks and has data. It counts them before it
// stores any, so that it allocates only the form that it keeps.
func compile(blocks Blocks, t *Type) []run {
	count := blocks.Count
	if count >= fewRuns {
		var unit int64
		count, unit = countRuns(blocks)
		switch {
		case count >= fewRuns && unit > 0 && t.size/unit <= placesPerRun*int64(count) && uint64(t.data.high-t.data.low) <= math.MaxUint32:
			return scatter(blocks, t, unit)
		case count > smallBody && count > blocks.Count/blocksPerRun && len(t.parts) == 1:
			return tabulate(blocks, t)
		}
	}
	runs := make([]run, 0, count)
	eachRun(blocks, func(r run) { runs = append(runs, r) })
	return runs
}

// eachRun visits the runs of blocks that have data. Blocks that continue a run are merged into it.
func eachRun(blocks Blocks, visit func(run)) {
	var last, next run
	for i := range blocks.Count {
		block := blocks.At(i)
		if block.Length == 0 || block.Type.size == 0 {
			continue
		}
		next.cover(block.Type)
		next.repeat(block.Length, block.Type.extent(), block.Type.runs)
		next.offset += block.Displacement
		if last.count > 0 {
			if last.absorb(&next) {
				continue
			}
			visit(last)
		}
		next.start = last.start + last.count*last.size
		last = next
	}
	visit(last)
}

// countRuns also returns the greatest common divisor of the runs' sizes, or 0 unless all are even.
func countRuns(blocks Blocks) (count int, unit int64) {
	even := true
	eachRun(blocks, func(r run) {
		count++
		even = even && r.even()
		for rest := r.size; even && rest != 0; {
			unit, rest = rest, unit%rest
		}
	})
	if !even {
		return count, 0
	}
	return count, unit
}

// scatter cuts short blocks into one list of equal units, which is copied with no branch for the
// processor to guess.
func scatter(blocks Blocks, t *Type, unit int64) []run {
	places := make([]uint32, 0, t.size/unit)
	eachRun(blocks, func(r run) {
		for i := range r.count {
			for within := int64(0); within < r.size; within += unit {
				places = append(places, uint32(r.offset+i*r.stride+within-t.data.low))
			}
		}
	})
	return []run{{offset: t.data.low, count: t.size / unit, size: unit, places: places}}
}

// tabulate makes a table of blocks whose data is all of one type.
func tabulate(blocks Blocks, t *Type) []run {
	of := t.parts[0].Type
	all := &table{size: of.size, dense: of.dense, rows: make([]row, 0, blocks.Count+1)}
	all.instance.cover(of)
	if !of.dense {
		all.instance.repeat(2, of.extent(), of.runs)
		all.instance.count /= 2
	}
	var instances, end int64
	for i := range blocks.Count {
		block := blocks.At(i)
		if block.Length == 0 || block.Type.size == 0 {
			continue
		}
		if instances == 0 || block.Displacement != end {
			all.rows = append(all.rows, row{block.Displacement, instances})
		}
		instances, end = instances+block.Length, block.Displacement+block.Length*of.extent()
	}
	all.rows = append(all.rows, row{first: instances})
	return []run{{count: 1, size: t.size, table: all}}
}
