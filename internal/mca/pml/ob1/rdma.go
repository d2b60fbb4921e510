package ob1

import (
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/shm"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// Over a btl.RDMA, a sender registers its buffer and offers the key, and the receiver's
// transport fetches the data. If either side cannot, fragments carry it.

// register returns the key of a send's buffer, or nil if the message is not to be fetched.
func (o *operation) register() []byte {
	if o.region == nil {
		memory := o.peer.rdmaMemory(o)
		if len(memory) < max(o.peer.limits.MinRDMA, 1) {
			return nil
		}
		region, err := o.peer.rdma.Register(memory, false)
		if err != nil {
			return nil
		}
		o.region = region
	}
	return o.region.Key()
}

// rdmaMemory returns the buffer of o if it is of the kind that the transport fetches, or nil.
func (p *peer) rdmaMemory(o *operation) []byte {
	if p.limits.DeviceRDMA && o.buf.DeviceAddress() != 0 {
		return unsafe.Slice((*byte)(shm.Pointer(o.buf.DeviceAddress())), o.buf.Size())
	}
	if p.limits.MinRDMA == 0 || !o.buf.Contiguous() {
		return nil
	}
	return o.buf.Bytes()
}

// rdmaGet reports whether the transport has begun to fill a receive's buffer.
func (o *operation) rdmaGet(key []byte) bool {
	p := o.peer
	if p.rdma == nil {
		return false
	}
	if memory := p.rdmaMemory(o); memory == nil || p.rdma.Get(memory, key, 0, (*rdmaGetting)(o)) != nil {
		return false
	}
	o.copies++
	return true
}

// rdmaGetting is a receive that waits for its transport.
type rdmaGetting operation

func (f *rdmaGetting) Done(err error) {
	o := (*operation)(f)
	o.copied(err)
	o.needsFIN = true
	o.module.received(o)
}

// copied notes the end of a copy to or from the buffer.
func (o *operation) copied(err error) {
	o.copies--
	o.noteCopyError(err)
}

func (o *operation) noteCopyError(err error) {
	if err != nil && o.Err == nil {
		o.Err = errs.New(errs.Other, "copying a message to or from %v of the job: %w", o.peer.proc, err)
	}
}

// reclaim ends the operations whose buffers were with transports that have now closed.
func (m *module) reclaim() {
	for o := range m.eachTransfer {
		o.copies = 0
		m.end(o)
	}
}

func (*module) Network(*pml.Comm, int) btl.Endpoint { return btl.Endpoint{} }
