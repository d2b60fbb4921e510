//go:build verbs && cgo

package verbs

// #include "calls.h"
import "C"

import (
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Access says what may be done to registered memory, besides sending it.
type Access int

// The kinds of access. RemoteWrite and RemoteAtomic need LocalWrite.
const (
	LocalWrite   Access = C.IBV_ACCESS_LOCAL_WRITE
	RemoteRead   Access = C.IBV_ACCESS_REMOTE_READ
	RemoteWrite  Access = C.IBV_ACCESS_REMOTE_WRITE
	RemoteAtomic Access = C.IBV_ACCESS_REMOTE_ATOMIC
)

// Memory is registered with a port. Its pages are locked, and count against RLIMIT_MEMLOCK.
type Memory struct {
	Bytes  []byte
	region *C.struct_ibv_mr
	pinner runtime.Pinner
	mapped bool
	lent   bool // region is another Memory's
}

// Register registers b, which is not empty, as the zero Memory m.
func (p *Port) Register(m *Memory, b []byte, access Access) (err error) {
	m.pinner.Pin(&b[0])
	// Relaxed ordering keeps what a completion means, and nothing else tells of the end of a local write.
	// The library drops the flag where the kernel lacks it.
	if access&RemoteWrite == 0 {
		access |= C.IBV_ACCESS_RELAXED_ORDERING
	}
	start := unsafe.Pointer(&b[0])
	m.region, err = C.covey_ibv_reg_mr_iova2(p.domain, start, C.size_t(len(b)), C.uint64_t(uintptr(start)), C.uint(access))
	if m.region == nil {
		m.pinner.Unpin()
		return failure("ibv_reg_mr", true, err)
	}
	m.Bytes = b
	return nil
}

// Allocate returns new memory that only this side's requests can write.
func (p *Port) Allocate(size int) (*Memory, error) {
	b, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	// A forked child has no use for these pages, which the kernel would otherwise copy at once.
	m := &Memory{mapped: true}
	err = unix.Madvise(b, unix.MADV_DONTFORK)
	if err == nil {
		err = p.Register(m, b, LocalWrite)
	}
	if err != nil {
		_ = unix.Munmap(b) // it was just mapped
		return nil, err
	}
	return m, nil
}

// Detach makes m refer to no Go memory. It can then only be lent and closed.
func (m *Memory) Detach() {
	m.pinner.Unpin()
	m.Bytes = nil
}

// Lend makes the zero Memory part stand for b, which lies within m, until m is closed.
func (m *Memory) Lend(part *Memory, b []byte) { part.Bytes, part.region, part.lent = b, m.region, true }

// Remote returns the address and the key by which a peer names the memory.
func (m *Memory) Remote() (address uint64, key uint32) {
	return uint64(Piece{Bytes: m.Bytes}.address()), uint32(m.region.rkey)
}

// Close undoes Register, Allocate or Lend. It does nothing to the zero Memory.
func (m *Memory) Close() {
	if m.region == nil {
		return
	}
	if !m.lent {
		C.covey_ibv_dereg_mr(m.region)
	}
	m.pinner.Unpin()
	if m.mapped {
		_ = unix.Munmap(m.Bytes) // Allocate mapped it
	}
	m.region, m.Bytes = nil, nil
}

// Piece is a part of registered memory.
type Piece struct {
	Bytes []byte
	key   C.uint32_t
}

// Piece returns n bytes from an offset.
func (m *Memory) Piece(offset, n int) Piece {
	return Piece{m.Bytes[offset : offset+n : offset+n], m.region.lkey}
}

// First returns the first n bytes.
func (p Piece) First(n int) Piece { return Piece{p.Bytes[:n], p.key} }

func (p Piece) address() C.uint64_t {
	return C.uint64_t(uintptr(unsafe.Pointer(unsafe.SliceData(p.Bytes))))
}
