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

// link returns the pointer to the oldest operation with this envelope, or the nil at the end of
// its bucket.
func (t *table) link(e envelope) **operation {
	// Fibonacci hashing spreads sources, contexts and runs of 16 tags evenly. Within a run, tags
	// share cache lines.
	hash := (e.sourceTag>>36 + e.sourceTag<<32 + uint64(e.context)<<48) * 0x9e3779b97f4a7c15
	link := &t.buckets[hash>>(t.shift&63)^e.sourceTag>>32&15]
	for *link != nil && (*link).envelope != e {
		link = &(*link).chain
	}
	return link
}

func (t *table) add(o *operation) {
	o.successor = nil
	link := t.link(o.envelope)
	if oldest := *link; oldest != nil {
		o.last, oldest.last.successor, oldest.last = oldest.last, o, o
		return
	}
	o.chain, o.last, *link = nil, o, o
	t.keys++
	if 2*t.keys > len(t.buckets) {
		t.grow()
	}
}

// pop removes the operation that link points to.
func (t *table) pop(link **operation) {
	o := *link
	if next := o.successor; next != nil {
		next.chain, next.last, *link = o.chain, o.last, next
		return
	}
	*link = o.chain
	t.keys--
}

func (t *table) remove(o *operation) {
	link := t.link(o.envelope)
	oldest := *link
	if oldest == o {
		t.pop(link)
		return
	}
	o.last.successor = o.successor
	if o.successor == nil {
		oldest.last = o.last
	} else {
		o.successor.last = o.last
	}
}

func (t *table) grow() {
	old := t.buckets
	t.buckets, t.shift = make([]*operation, 4*len(old)), t.shift-2
	for _, o := range old {
		for o != nil {
			next := o.chain
			o.chain = nil
			*t.link(o.envelope) = o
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
