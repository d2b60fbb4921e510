package cm

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/shm"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/mtl"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

var useRDMA = &param.Param{
	Name: "pml_cm_rdma", Type: param.Bool, Default: "true", Level: param.TunerAll,
	Help: "Whether windows use the RDMA and the atomics of libfabric or UCX. If not, messages carry every access.",
}

// minRDMA is the most that one of a window's messages carries. The library itself decides what to register.
const minRDMA = 32 << 10

func (m *module) Network(c *pml.Comm, rank int) btl.Endpoint {
	if m.limits.RDMA == nil || c.Spans {
		return btl.Endpoint{}
	}
	limits := btl.Limits{MinRDMA: minRDMA, BufferedRDMA: minRDMA, Atomics: m.limits.Atomics}
	return btl.Endpoint{RDMA: &remote{m, c.Peers.Proc(rank)}, Limits: limits}
}

// remote is the library's RDMA to one peer, in the form that a btl's has.
type remote struct {
	module *module
	proc   pmi.Proc
}

// A key is little-endian: the region's address and length, and then the library's own key.
const keyPrefix = 8 + 8

type region struct {
	key     []byte
	release func()
}

func (r region) Key() []byte { return r.key }
func (r region) Release()    { r.release() }

// Register serves only windows, whose memory is writable.
func (r *remote) Register(b []byte, writable bool) (btl.Region, error) {
	if !writable || r.module.failure != nil {
		return nil, errors.ErrUnsupported
	}
	own, release, err := r.module.limits.RDMA.Register(b)
	if err != nil {
		return nil, err
	}
	key := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, shm.Address(b)), uint64(len(b)))
	return region{append(key, own...), release}, nil
}

func (r *remote) Get(dst, key []byte, offset int64, done btl.Completion) error {
	return r.start(mtl.Transfer{Access: mtl.Get, Local: dst}, key, offset, done)
}

func (r *remote) Put(src, key []byte, offset int64, done btl.Completion) error {
	return r.start(mtl.Transfer{Access: mtl.Put, Local: src}, key, offset, done)
}

func (r *remote) FetchAdd(old *uint64, key []byte, offset int64, addend uint64, done btl.Completion) error {
	return r.start(mtl.Transfer{Access: mtl.FetchAdd, Local: bytesOf(old), Operand: addend}, key, offset, done)
}

func (r *remote) CompareSwap(old *uint64, key []byte, offset int64, compare, swap uint64, done btl.Completion) error {
	return r.start(mtl.Transfer{Access: mtl.CompareSwap, Local: bytesOf(old), Operand: swap, Compare: compare}, key, offset, done)
}

func bytesOf(word *uint64) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(word)), 8) }

// transfer is what an operation in the state transferring does.
type transfer struct {
	mtl.Transfer
	key  [btl.MaxKey - keyPrefix]byte // the memory of Key
	done btl.Completion
}

// locate sets the Address, if the library can make the transfer.
func (m *module) locate(t *mtl.Transfer, key []byte, offset int64) error {
	if len(key) < keyPrefix || len(key) > btl.MaxKey {
		return fmt.Errorf("a key of %d bytes is not one of cm's", len(key))
	}
	size, length := int64(len(t.Local)), int64(binary.LittleEndian.Uint64(key[8:]))
	t.Address = binary.LittleEndian.Uint64(key) + uint64(offset)
	switch {
	case offset < 0 || offset > length-size:
		return fmt.Errorf("%d bytes at offset %d are outside a region of %d", size, offset, length)
	case size > m.limits.MaxMessage, t.Access >= mtl.FetchAdd && (!m.limits.Atomics || t.Address%8 != 0):
		return errors.ErrUnsupported
	}
	return nil
}

func (r *remote) start(wanted mtl.Transfer, key []byte, offset int64, done btl.Completion) error {
	m, t := r.module, &transfer{Transfer: wanted, done: done}
	if err := m.locate(&t.Transfer, key, offset); err != nil {
		return err
	}
	if err := m.Connect(r.proc); err != nil {
		return err
	}
	t.Rank, t.Key = int(r.proc.Rank), t.key[:copy(t.key[:], key[keyPrefix:])]
	o := m.newOperation()
	switch err := m.limits.RDMA.Start(&t.Transfer, o.id); {
	case errors.Is(err, mtl.ErrAgain):
		m.stalled = append(m.stalled, o)
	case err != nil:
		o.Recycle()
		return err
	}
	o.state, o.transfer = transferring, t
	m.addSend()
	m.engine.Nudge()
	return nil
}

// unstall gives the library the transfers that it had no room for, and reports whether it took any.
func (m *module) unstall() bool {
	due, worked := m.stalled, false
	m.stalled = nil // a completion may start more
	due = slices.DeleteFunc(due, func(o *operation) bool {
		err := m.limits.RDMA.Start(&o.transfer.Transfer, o.id)
		if errors.Is(err, mtl.ErrAgain) {
			return false
		}
		worked = true
		if err != nil {
			o.endTransfer(err)
		}
		return true
	})
	m.stalled = append(due, m.stalled...)
	return worked
}

func (o *operation) onTransferred(outcome mtl.Outcome) {
	switch {
	case outcome == mtl.Done:
		o.endTransfer(nil)
	case outcome < 0:
		o.endTransfer(o.module.network.Explain(outcome))
	default:
		o.endTransfer(errors.New("the network has cut the transfer short"))
	}
}

func (o *operation) endTransfer(err error) {
	done := o.transfer.done
	o.state, o.transfer = idle, nil
	o.module.dropSend()
	o.Recycle()
	done.Done(err)
}
