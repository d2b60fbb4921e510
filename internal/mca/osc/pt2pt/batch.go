package pt2pt

// A message holds one operation or several. In an epoch of fences or of a start, a target may not look at its memory
// before the synchronization that ends it. So short puts and accumulates wait for that, or for any other operation, and go in its message.

const (
	batchSize  = 4 << 10
	maxBatches = 64 // with more targets in use than this, nothing waits
)

// add appends an operation with so many bytes of data to the batch of t. It writes the header, and returns the whole operation.
func (m *module) add(t *target, h header, data int) []byte {
	h.total = h.length() + data
	start := aligned(len(t.batch))
	if start+h.total > batchSize {
		m.sendBatch(t)
		start = 0
	}
	if t.batch == nil {
		t.batch = m.pool.Get(max(h.total, batchSize))
	}
	t.batch = t.batch[:start+h.total]
	h.put(t.batch[start:])
	return t.batch[start:]
}

func (m *module) sendBatch(t *target) {
	if batch := t.batch; batch != nil {
		t.batch = nil
		m.send(batch, t.rank, tagOperation)
	}
}

// aligned returns where the operation starts that follows one of this length.
func aligned(length int) int { return (length + headerSize - 1) &^ (headerSize - 1) }

func (s *server) serveBatch(origin int, batch []byte) {
	for len(batch) > 0 {
		total := headerIn(batch).total
		s.serve(origin, batch[:total])
		batch = batch[min(aligned(total), len(batch)):]
	}
}
