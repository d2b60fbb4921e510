package ob1

import (
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/goruntime"
)

// entry is the part of an operation or a message by which tables and lists hold it. It is the first
// field of both, so that a pointer to it also points to the whole.
type entry struct {
	envelope

	// Links in a table.
	successor *entry // the next with the same envelope
	last      *entry // the one before it with the same envelope, or for the oldest the newest
	chain     *entry // the oldest with the next envelope in the bucket
	order     uint64 // when it was posted, or arrived

	// Links in a list. Next also links the free ones.
	previous, next *entry
}

func (e *entry) operation() *operation { return (*operation)(unsafe.Pointer(e)) }
func (e *entry) message() *message     { return (*message)(unsafe.Pointer(e)) }

// link sets a pointer to something that the module keeps alive anyway, as a direct call must.
func link[T any](slot **T, to *T) { goruntime.StoreRooted(slot, to) }

// list is a queue of entries from which any can be removed.
type list struct{ first, final *entry }

func (l *list) push(o *entry) {
	link(&o.previous, l.final)
	link(&o.next, nil)
	if l.final == nil {
		link(&l.first, o)
	} else {
		link(&l.final.next, o)
	}
	link(&l.final, o)
}

func (l *list) remove(o *entry) {
	if o.previous == nil {
		link(&l.first, o.next)
	} else {
		link(&o.previous.next, o.next)
	}
	if o.next == nil {
		link(&l.final, o.previous)
	} else {
		link(&o.next.previous, o.previous)
	}
}

// table is a hash table from an envelope to its entries, oldest first. A bucket chains the
// oldest of each envelope, so many with one envelope slow no other:
//
//	bucket → a1 → b1 → c1    entry.chain
//	         ↓         ↓     entry.successor
//	         a2        c2
//
// entry.last points back up such a column, and from its top to its bottom.
type table struct {
	buckets []*entry
	shift   uint8 // from a 64-bit hash to a bucket
	keys    int
}

func newTable() table { return table{buckets: make([]*entry, 64), shift: 64 - 6} }

// find returns the pointer to the oldest entry with this envelope, or the nil at the end of
// its bucket.
func (t *table) find(e envelope) **entry {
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
func (t *table) crowded() bool { return 4*t.keys >= 3*len(t.buckets) }

func (t *table) add(o *entry) {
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

// pop removes the entry that slot points to.
func (t *table) pop(slot **entry) {
	o := *slot
	next := o.successor
	if next != nil {
		goruntime.StoreRooted(&next.chain, o.chain)
		goruntime.StoreRooted(&next.last, o.last)
	} else {
		next = o.chain
		t.keys--
	}
	goruntime.StoreRooted(slot, next)
}

func (t *table) remove(o *entry) {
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
	t.buckets, t.shift = make([]*entry, 2*len(old)), t.shift-1
	for _, o := range old {
		for o != nil {
			next := o.chain
			o.chain = nil
			*t.find(o.envelope) = o
			o = next
		}
	}
}

// all returns every entry, with those of one envelope oldest first.
func (t *table) all() []*entry {
	var all []*entry
	for _, oldest := range t.buckets {
		for ; oldest != nil; oldest = oldest.chain {
			for o := oldest; o != nil; o = o.successor {
				all = append(all, o)
			}
		}
	}
	return all
}
