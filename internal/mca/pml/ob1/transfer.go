package ob1

// transferID names an operation on the wire: its index in the low half and a serial number above,
// so that a late packet for a finished transfer finds nothing.
type transferID uint64

// transfers counts the operations that a peer can name.
type transfers struct {
	serial    uint32
	moving    int // those that need progress: all but the synchronous eager sends
	longSends int // the sends among them that have sent an RTS
}

// name lets a peer name o.
func (t *transfers) name(o *operation) {
	t.serial++
	o.localID = transferID(t.serial|1<<31)<<32 | transferID(o.index)
}

func (m *module) findTransfer(id transferID) *operation {
	if batch := uint32(id) / batchSize; uint64(batch) < uint64(len(m.batches)) {
		if o := &m.batches[batch][uint32(id)%batchSize]; o.localID == id {
			return o
		}
	}
	return nil
}

// eachTransfer yields the operations that have a name.
func (m *module) eachTransfer(yield func(*operation) bool) {
	for _, batch := range m.batches {
		for i := range batch {
			if o := &batch[i]; o.localID != 0 && !yield(o) {
				return
			}
		}
	}
}

// beginTransfer names o, and has the rank make progress until it ends.
func (m *module) beginTransfer(o *operation) {
	if o.moving {
		return
	}
	m.transfers.name(o)
	o.moving = true
	m.transfers.moving++
	m.keepMoving()
}

func (m *module) endTransfer(o *operation) {
	o.localID = 0
	if !o.moving {
		return
	}
	if o.region != nil {
		o.region.Release()
		o.region = nil
	}
	for _, c := range o.stages {
		c.Free()
	}
	o.stages = o.stages[:0]
	if o.sentRTS {
		o.sentRTS = false
		m.transfers.longSends--
	}
	o.moving = false
	m.transfers.moving--
	m.rest()
}
