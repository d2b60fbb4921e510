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
type sourceIndex struct{ buckets []*message }

// sourceLinks are a message's links in a sourceIndex.
type sourceLinks struct {
	older, newer *message
	nextSource   *message // the oldest of the next source in the bucket
}

// find returns the pointer to the oldest message with the context and source of e, or the nil at the end of its bucket.
func (x *sourceIndex) find(e envelope) **message {
	hash := (uint64(e.context)<<32 + uint64(e.source())) * 0x9e3779b97f4a7c15
	slot := &x.buckets[hash>>32*uint64(len(x.buckets))>>32]
	for *slot != nil && ((*slot).context != e.context || (*slot).source() != e.source()) {
		slot = &(*slot).nextSource
	}
	return slot
}

func (x *sourceIndex) add(waiting *message) {
	waiting.indexed = true
	link(&waiting.nextSource, nil)
	slot := x.find(waiting.envelope)
	if *slot == nil {
		link(slot, waiting)
		link(&waiting.older, waiting)
	}
	oldest := *slot
	link(&waiting.older, oldest.older)
	link(&waiting.older.newer, waiting)
	link(&waiting.newer, oldest)
	link(&oldest.older, waiting)
}

func (x *sourceIndex) remove(waiting *message) {
	waiting.indexed = false
	link(&waiting.older.newer, waiting.newer)
	link(&waiting.newer.older, waiting.older)
	switch slot := x.find(waiting.envelope); {
	case *slot != waiting:
	case waiting.newer == waiting:
		link(slot, waiting.nextSource)
	default:
		link(&waiting.newer.nextSource, waiting.nextSource)
		link(slot, waiting.newer)
	}
}

func (x *sourceIndex) resize(buckets int) {
	old := x.buckets
	x.buckets = make([]*message, buckets)
	for _, waiting := range old {
		for waiting != nil {
			next := waiting.nextSource
			waiting.nextSource = nil
			*x.find(waiting.envelope) = waiting
			waiting = next
		}
	}
}

// oldestFromSource is findMessage for one source and AnyTag.
func (m *module) oldestFromSource(ctx *context, e envelope) *message {
	waiting := ctx.arrivals.first.message()
	if ctx.passed != nil {
		if oldest := *m.bySource.find(e); oldest != nil {
			return oldest
		}
		waiting = ctx.passed.next.message()
	}
	for ; waiting != nil && !e.covers(waiting.envelope); waiting = waiting.next.message() {
		if waiting.tag() >= 0 {
			m.bySource.add(waiting)
		}
		link(&ctx.passed, waiting)
	}
	return waiting
}
