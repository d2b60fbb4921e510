package ob1

// sourceIndex serves receives for one source and AnyTag. It is a hash table from a context and a source
// to the unexpected messages that such a receive has had to pass, oldest first. No message is therefore
// passed twice, and a program that makes no such receive never uses the index.
//
// Invariant: it holds exactly those of a context's arrivals, from the first up to and including
// context.passed, that AnyTag matches. A bucket chains the oldest message of each source, and all
// of one source form a ring.
//
// It has as many buckets as matcher.unexpected, which has at least as many keys, so a search need not grow it.
type sourceIndex struct{ buckets []*operation }

// sourceLinks are an operation's links in a sourceIndex.
type sourceLinks struct {
	older, newer *operation
	nextSource   *operation // the oldest of the next source in the bucket
}

// find returns the pointer to the oldest message with the context and source of e, or the nil at the end of its bucket.
func (x *sourceIndex) find(e envelope) **operation {
	hash := (uint64(e.context)<<32 + uint64(e.source())) * 0x9e3779b97f4a7c15
	slot := &x.buckets[hash>>32*uint64(len(x.buckets))>>32]
	for *slot != nil && ((*slot).context != e.context || (*slot).source() != e.source()) {
		slot = &(*slot).nextSource
	}
	return slot
}

func (x *sourceIndex) add(o *operation) {
	o.indexed = true
	link(&o.nextSource, nil)
	slot := x.find(o.envelope)
	if *slot == nil {
		link(slot, o)
		link(&o.older, o)
	}
	oldest := *slot
	link(&o.older, oldest.older)
	link(&o.older.newer, o)
	link(&o.newer, oldest)
	link(&oldest.older, o)
}

func (x *sourceIndex) remove(o *operation) {
	o.indexed = false
	link(&o.older.newer, o.newer)
	link(&o.newer.older, o.older)
	switch slot := x.find(o.envelope); {
	case *slot != o:
	case o.newer == o:
		link(slot, o.nextSource)
	default:
		link(&o.newer.nextSource, o.nextSource)
		link(slot, o.newer)
	}
}

func (x *sourceIndex) resize(buckets int) {
	old := x.buckets
	x.buckets = make([]*operation, buckets)
	for _, o := range old {
		for o != nil {
			next := o.nextSource
			o.nextSource = nil
			*x.find(o.envelope) = o
			o = next
		}
	}
}

// oldestFromSource is findMessage for one source and AnyTag.
func (m *module) oldestFromSource(ctx *context, e envelope) *operation {
	o := ctx.arrivals.first
	if ctx.passed != nil {
		if oldest := *m.bySource.find(e); oldest != nil {
			return oldest
		}
		o = ctx.passed.next
	}
	for ; o != nil && !e.covers(o.envelope); o = o.next {
		if o.tag() >= 0 {
			m.bySource.add(o)
		}
		link(&ctx.passed, o)
	}
	return o
}
