package datatype

// run is the compiled form of a layout: count repetitions, stride bytes apart, of either size
// bytes of memory or a body of further runs. Bodies are shared, so a type takes memory in
// proportion to its description and not to its counts. For example, a vector of 100 blocks of 3
// doubles, 5 doubles apart, is one run{count: 100, stride: 40, size: 24}.
//
// A list of runs is in the order of packing: the first has start 0, and each other has the start of
// the one before plus that one's count*size. A body packs to size bytes. A run with places has no body.
// A list never changes once its type is built.
type run struct {
	offset int64 // of the first repetition, from the start of whatever contains the run
	count  int64
	stride int64
	size   int64 // packed bytes of one repetition; never zero
	start  int64 // packed bytes in the runs before this one
	body   []run
	places []int64 // if not nil, where each repetition is from offset, and stride means nothing
}

// place returns the offset of repetition i from r.offset.
func (r *run) place(i int64) int64 {
	if r.places != nil {
		return r.places[i]
	}
	return i * r.stride
}

// even reports whether r is evenly spaced blocks of memory.
func (r *run) even() bool { return r.body == nil && r.places == nil }

// solid reports whether r is one contiguous block.
func (r *run) solid() bool { return r.body == nil && r.count == 1 }

// repeatRuns returns count repetitions, stride bytes apart, of runs that pack to size bytes. Where it
// can, it lengthens a single run rather than nest it.
func repeatRuns(runs []run, size, count, stride int64) []run {
	if count == 1 {
		return runs
	}
	r := runs[0]
	switch {
	case len(runs) > 1 || r.places != nil || r.count > 1 && r.count*r.stride != stride:
		r = run{count: count, stride: stride, size: size, body: runs}
	case r.solid() && r.size == stride:
		r.size *= count
	case r.count == 1:
		r.count, r.stride = count, stride
	default:
		r.count *= count
	}
	return []run{r}
}

// appendRuns appends more, which packs to size bytes and lies at an offset, to runs, which pack to start
// bytes. A block that continues the last run, or its pattern, is merged into it.
func appendRuns(runs, more []run, size, offset, start int64) []run {
	r := more[0]
	if len(more) > 1 {
		r = run{count: 1, size: size, body: more}
	}
	r.offset += offset
	r.start = start
	if len(runs) == 0 || !r.solid() {
		return append(runs, r)
	}
	switch last := &runs[len(runs)-1]; {
	case last.solid() && last.offset+last.size == r.offset:
		last.size += r.size
	case last.solid() && last.size == r.size:
		last.count, last.stride = 2, r.offset-last.offset
	case last.even() && last.size == r.size && last.offset+last.count*last.stride == r.offset:
		last.count++
	default:
		return append(runs, r)
	}
	return runs
}

// scatter turns many short runs, which pack to size bytes, into one list of equal blocks if that
// is no larger. Such a list is copied with no branch for the processor to guess.
func scatter(runs []run, size int64) []run {
	if len(runs) < 8 {
		return runs
	}
	var unit int64 // the greatest common divisor of the sizes
	for i := range runs {
		if !runs[i].even() {
			return runs
		}
		for rest := runs[i].size; rest != 0; {
			unit, rest = rest, unit%rest
		}
	}
	if size/unit > 8*int64(len(runs)) {
		return runs
	}
	places := make([]int64, 0, size/unit)
	for _, r := range runs {
		for i := range r.count {
			for within := int64(0); within < r.size; within += unit {
				places = append(places, r.offset+i*r.stride+within)
			}
		}
	}
	return []run{{count: size / unit, size: unit, places: places}}
}
