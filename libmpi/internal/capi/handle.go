package capi

import (
	"sync"
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/base/callsite"
	"github.com/covey-mpi/covey/internal/base/errs"
)

// handle is a C handle. Predefined ones are below 4096. Any other is its table's tag plus an
// index, and fits a positive int, so converting it for Fortran is a cast.
type handle uintptr

const (
	indexBits = 24
	indexMask = 1<<indexBits - 1
)

// The tags of the tables. Requests in flight take all those from tagRequest up.
const (
	tagComm handle = (iota + 1) << indexBits
	tagOp
	tagFile
	tagErrhandler
	tagMessage
	tagPersistent
	tagDatatype
	tagGroup
	tagInfo
	tagKeyval
	tagSession
	tagWin

	tagRequest handle = 1 << 30
)

// table maps handles to objects. Looking one up takes no lock.
type table[T any] struct {
	tag   handle
	slots atomic.Pointer[[]atomic.Pointer[T]]

	mu      sync.Mutex
	used    int
	spare   []int
	retired []*[]atomic.Pointer[T]   // earlier slots, which a direct call may be reading unseen by the collector
	origins map[handle]callsite.Site // of each handle's latest object, if a tool reports leaks
}

func (t *table[T]) get(h handle) *T {
	if slots := t.slots.Load(); slots != nil && h-t.tag < handle(len(*slots)) {
		return (*slots)[h-t.tag].Load()
	}
	return nil
}

func (t *table[T]) add(object *T) (handle, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	index := t.used
	switch n := len(t.spare); {
	case n > 0:
		index, t.spare = t.spare[n-1], t.spare[:n-1]
	case index > indexMask:
		return 0, errs.New(errs.NoMem, "a rank can hold at most %d handles of one kind", indexMask+1)
	default:
		t.used++
		t.grow()
	}
	(*t.slots.Load())[index].Store(object)
	t.noteOriginLocked(t.tag + handle(index))
	return t.tag + handle(index), nil
}

func (t *table[T]) grow() {
	var old []atomic.Pointer[T]
	if slots := t.slots.Load(); slots != nil {
		old = *slots
	}
	if t.used <= len(old) {
		return
	}
	slots := make([]atomic.Pointer[T], max(2*len(old), 16))
	for i := range old {
		slots[i].Store(old[i].Load())
	}
	t.retired = append(t.retired, t.slots.Swap(&slots))
}

func (t *table[T]) remove(h handle) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if (*t.slots.Load())[h-t.tag].Swap(nil) != nil {
		t.spare = append(t.spare, int(h-t.tag))
	}
}

// badHandle reports that argument i holds h, which is no live handle of its kind.
func (c *call) badHandle(class errs.Class, i int, h, null handle, noun string) {
	if h == null {
		c.fail(class, i, "is the null %s", noun)
	} else {
		c.fail(class, i, "is %#x, which is no %s or has been freed", uintptr(h), noun)
	}
}

// holds counts the users of an object's handle. A cache may hold it too, so that a direct call can give
// the handle out again, and take it back, with no change to its table.
type holds struct{ atomic.Int64 }

const cacheHold = 1 << 40

// inUse reports whether anything but a cache holds the handle.
func (h *holds) inUse() bool { return h.Load()%cacheHold != 0 }

// releaseToCache gives up a user's hold, if a cache has one too.
func (h *holds) releaseToCache() bool {
	n := h.Load()
	return n > cacheHold && h.CompareAndSwap(n, n-1)
}
