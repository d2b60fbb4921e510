//go:build verbs && cgo

package openib

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/btl/openib/verbs"
	"github.com/covey-mpi/covey/internal/mca/rcache"
)

// A key is little-endian: the address, the length, the device's key, 1 if it is writable, and the port.
// With all of that, a mistaken call gets an error, where the device would break the connection.
const keySize = 8 + 8 + 4 + 1 + 1

// region is a caller's memory.
type region struct {
	verbs.Memory
	module *module
	entry  *rcache.Entry[use, *verbs.Memory] // whose registration it borrows, or nil
	key    [keySize]byte
}

// use is what a cached registration is good for.
type use struct {
	port   *port
	access verbs.Access
}

// register takes nothing that a peer may write from the cache, so that such a key ends with its region.
func (p *port) register(b []byte, access verbs.Access) (r *region, err error) {
	m := p.module
	r = &region{module: m}
	if access&verbs.RemoteWrite != 0 {
		err = p.Register(&r.Memory, b, access)
	} else {
		r.entry, err = m.cache.Acquire(b, use{p, access}, func() (*verbs.Memory, error) {
			whole := new(verbs.Memory)
			defer whole.Detach()
			return whole, p.Register(whole, b, access)
		})
	}
	if err != nil {
		return nil, m.explain(err, "so long messages are copied")
	}
	if r.entry != nil {
		r.entry.Registration.Lend(&r.Memory, b)
	}
	m.regions[r] = true
	return r, nil
}

// cacheLimit leaves most of the locked memory to the rank's own buffers.
func cacheLimit(params *param.Registry) int64 {
	var locked unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_MEMLOCK, &locked) // without it, nothing is cached
	return min(int64(params.Int(cacheSize)), int64(locked.Cur/4))
}

func (c *connection) Register(b []byte, writable bool) (btl.Region, error) {
	access := verbs.RemoteRead
	if writable {
		access = c.port.FullAccess()
	}
	r, err := c.port.register(b, access)
	if err != nil {
		return nil, err
	}
	address, key := r.Remote()
	binary.LittleEndian.PutUint64(r.key[0:], address)
	binary.LittleEndian.PutUint64(r.key[8:], uint64(len(b)))
	binary.LittleEndian.PutUint32(r.key[16:], key)
	if writable {
		r.key[20] = 1
	}
	r.key[21] = c.port.index
	return r, nil
}

func (r *region) Key() []byte { return r.key[:] }

func (r *region) Release() {
	delete(r.module.regions, r)
	r.Close()
	if r.entry != nil {
		r.entry.Release()
		r.entry = nil
	}
}

// transfer is a read or a write, in one request at a time, or an atomic operation.
type transfer struct {
	request verbs.Request // the next
	local   *region       // of a long read or write
	short   []byte        // of one that goes through a buffer
	posted  int           // bytes of local
	old     *uint64       // of an atomic operation
	done    btl.Completion
}

// newTransfer checks an access to n bytes of the peer's.
func (c *connection) newTransfer(opcode verbs.Opcode, n int, key []byte, offset int64, done btl.Completion) (*transfer, error) {
	if c.err != nil {
		return nil, c.err
	}
	if len(key) != keySize {
		return nil, fmt.Errorf("a key of %d bytes is not one of openib's", len(key))
	}
	if length := int64(binary.LittleEndian.Uint64(key[8:])); offset < 0 || offset > length-int64(n) {
		return nil, fmt.Errorf("%d bytes at offset %d are outside a region of %d", n, offset, length)
	}
	if key[21] != c.theirs {
		return nil, errors.New("the region is registered with another of the peer's ports")
	}
	if opcode != verbs.Read && key[20] == 0 {
		return nil, errors.New("the region is not writable")
	}
	remote := binary.LittleEndian.Uint64(key) + uint64(offset)
	return &transfer{request: verbs.Request{Opcode: opcode, Remote: remote, Key: binary.LittleEndian.Uint32(key[16:])}, done: done}, nil
}

func (c *connection) Get(dst, key []byte, offset int64, done btl.Completion) error {
	return c.move(verbs.Read, verbs.LocalWrite, dst, key, offset, done)
}

func (c *connection) Put(src, key []byte, offset int64, done btl.Completion) error {
	return c.move(verbs.Write, 0, src, key, offset, done)
}

func (c *connection) move(opcode verbs.Opcode, access verbs.Access, b, key []byte, offset int64, done btl.Completion) error {
	t, err := c.newTransfer(opcode, len(b), key, offset, done)
	if err != nil {
		return err
	}
	switch {
	case len(b) > c.module.fragment:
		t.local, err = c.port.register(b, access)
	default:
		t.short = b
	}
	if err != nil {
		return err
	}
	c.submit(t)
	return nil
}

func (c *connection) FetchAdd(old *uint64, key []byte, offset int64, addend uint64, done btl.Completion) error {
	return c.atomic(verbs.FetchAdd, old, key, offset, addend, 0, done)
}

func (c *connection) CompareSwap(old *uint64, key []byte, offset int64, compare, swap uint64, done btl.Completion) error {
	return c.atomic(verbs.CompareSwap, old, key, offset, compare, swap, done)
}

func (c *connection) atomic(opcode verbs.Opcode, old *uint64, key []byte, offset int64, operand, swap uint64, done btl.Completion) error {
	t, err := c.newTransfer(opcode, 8, key, offset, done)
	switch {
	case err != nil:
		return err
	case !c.port.Atomics:
		return fmt.Errorf("%v has no atomic operations", c.port)
	case t.request.Remote%8 != 0:
		return fmt.Errorf("the word at offset %d is not aligned", offset)
	}
	t.old, t.request.Operand, t.request.Swap = old, operand, swap
	c.submit(t)
	return nil
}

func (c *connection) submit(t *transfer) {
	c.waiting = append(c.waiting, t)
	c.flush()
}

// advance posts the next request of t. It needs room.
func (c *connection) advance(t *transfer) {
	m := c.module
	if t.local == nil {
		buffer := c.port.takeBuffer()
		t.request.Local = buffer.First(cmp.Or(len(t.short), 8))
		if t.request.Opcode == verbs.Write {
			copy(buffer.Bytes, t.short)
		}
		c.post(&t.request, slot{buffer: buffer, transfer: t})
		return
	}
	n := min(len(t.local.Bytes)-t.posted, int(min(int64(m.env.Params.Int(maxRDMASize)), c.port.MaxMessage)))
	t.request.Local = t.local.Piece(t.posted, n)
	c.post(&t.request, slot{transfer: t})
	t.posted += n
	t.request.Remote += uint64(n)
}

// unbuffer takes the result, if there is one, of a request that went through a buffer.
func (t *transfer) unbuffer(buffer []byte) {
	if t.old != nil {
		*t.old = binary.NativeEndian.Uint64(buffer)
	} else if t.request.Opcode == verbs.Read {
		copy(t.short, buffer)
	}
}

func (t *transfer) finished() bool { return t.local == nil || t.posted == len(t.local.Bytes) }

func (t *transfer) end(err error) {
	if t.local != nil {
		t.local.Release()
	}
	t.done.Done(err)
}
