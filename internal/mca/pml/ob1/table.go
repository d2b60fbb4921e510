package ob1

// table is a hash table from an envelope to its operations, oldest first. A bucket chains the
// oldest of each envelope, so many with one envelope slow no other:
//
//	bucket → a1 → b1 → c1    operation.chain
//	         ↓         ↓     operation.successor
//	         a2        c2
//
// operation.last points back up such a column, and from its top to its bottom.
type table struct {
	buckets []*operation
	shift   uint8 // from a 64-bit hash to a bucket
	keys    int
}

func newTable() table { return table{buckets: make([]*operation, 64), shift: 64 - 6} }

// find returns the pointer to the oldest operation with this envelope, or the nil at the end of
// its bucket.
func (t *table) find(e envelope) **operation {
	// Fibonacci hashing spreads sources, contexts and runs of 16 tags evenly. Within a run, tags
	// share cache lines.
	hash := (e.sourceTag>>36 + e.sourceTag<<32 + uint64(e.context)<<48) * 0x9e3779b97f4a7c15
	slot := &t.buckets[hash>>(t.shift&63)^e.sourceTag>>32&15]
	for *slot != nil && (*slot).envelope != e {
		slot = &(*slot).chain
	}
	return slot
}

// crowded reports whether the table should grow before it takes another envelope.
func (t *table) crowded() bool { return 2*t.keys >= len(t.buckets) }

func (t *table) add(o *operation) {
	link(&o.successor, nil)
	slot := t.find(o.envelope)
	if oldest := *slot; oldest != nil {
		link(&o.last, oldest.last)
		link(&oldest.last.successor, o)
		link(&oldest.last, o)
		return
	}
	link(&o.chain, nil)
	link(&o.last, o)
	link(slot, o)
	t.keys++
}

// pop removes the operation that slot points to.
func (t *table) pop(slot **operation) {
	o := *slot
	if next := o.successor; next != nil {
		link(&next.chain, o.chain)
		link(&next.last, o.last)
		link(slot, next)
		return
	}
	link(slot, o.chain)
	t.keys--
}

func (t *table) remove(o *operation) {
	slot := t.find(o.envelope)
	oldest := *slot
	if oldest == o {
		t.pop(slot)
		return
	}
	link(&o.last.successor, o.successor)
	if o.successor == nil {
		link(&oldest.last, o.last)
	} else {
		link(&o.successor.last, o.last)
	}
}

// makeRoom precedes an add.
func (t *table) makeRoom() {
	if t.crowded() {
		t.grow()
	}
}

func (t *table) grow() {
	old := t.buckets
	t.buckets, t.shift = make([]*operation, 4*len(old)), t.shift-2
	for _, o := range old {
		for o != nil {
			next := o.chain
			o.chain = nil
			*t.find(o.envelope) = o
			o = next
		}
	}
}

// all returns every operation, with those of one envelope oldest first.
func (t *table) all() []*operation {
	var all []*operation
	for _, oldest := range t.buckets {
		for ; oldest != nil; oldest = oldest.chain {
			for o := oldest; o != nil; o = o.successor {
				all = append(all, o)
			}
		}
	}
	return all
}
