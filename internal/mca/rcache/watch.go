//go:build (verbs || ucx) && cgo

package rcache

/*
#cgo CFLAGS: -Wall -Wextra -Wno-unused-parameter -Werror
#include "monitor.h"
*/
import "C"

import (
	"encoding/binary"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/progress"
)

// Span is the addresses from Start up to End.
type Span struct{ Start, End uintptr }

// SpanOf returns the addresses of b.
func SpanOf(b []byte) Span {
	start := uintptr(unsafe.Pointer(unsafe.SliceData(b)))
	return Span{start, start + uintptr(len(b))}
}

func (s Span) overlaps(t Span) bool { return s.Start < t.End && t.Start < s.End }
func (s Span) contains(t Span) bool { return s.Start <= t.Start && t.End <= s.End }
func (s Span) size() int64          { return int64(s.End - s.Start) }

// widen returns the whole units that s touches.
func (s Span) widen(unit uintptr) Span {
	return Span{s.Start &^ (unit - 1), (s.End + unit - 1) &^ (unit - 1)}
}

func (s Span) pages() Span { return s.widen(uintptr(os.Getpagesize())) }

func (s Span) inC() C.covey_span { return C.covey_span{C.uintptr_t(s.Start), C.uintptr_t(s.End)} }

// monitor returns the process's userfaultfd, or -1. A new goroutine starts it, so that its thread
// inherits nothing from one of a C program's.
var monitor = sync.OnceValue(func() C.int {
	fd := make(chan C.int)
	go func() {
		started := C.covey_monitor_start()
		if started >= 0 {
			progress.OwnCThreads.Add(1)
		}
		fd <- started
	}()
	return <-fd
})

// Available reports whether the kernel tells this process of the pages that it gives back. That takes
// Linux 5.11, and a container may forbid it.
func Available() bool { return monitor() >= 0 }

// watched lists the spans that are being watched, once for each that has asked. The kernel keeps no such count.
var watched struct {
	sync.Mutex
	spans []Span
}

func watch(pages Span) bool {
	watched.Lock()
	defer watched.Unlock()
	if !Available() || !bool(C.covey_monitor_watch(monitor(), pages.inC())) {
		return false
	}
	watched.spans = append(watched.spans, pages)
	return true
}

// unwatch undoes watch, which has split a mapping, since a process may have only so many. Pages that
// have changed are left alone, since their addresses may now be another watcher's.
func unwatch(pages Span, changed bool) {
	watched.Lock()
	defer watched.Unlock()
	i := slices.Index(watched.spans, pages)
	watched.spans = slices.Delete(watched.spans, i, i+1)
	if !changed && !slices.ContainsFunc(watched.spans, pages.overlaps) {
		C.covey_monitor_unwatch(monitor(), pages.inC())
	}
}

// isCurrent reports false if another thread is in the middle of unmapping watched memory. Its addresses may then
// have been given out again already, with the change yet to be recorded.
func isCurrent() bool { return bool(C.covey_monitor_is_current(monitor())) }

// changes is a reader's place in the record of watched pages that have been given back.
type changes struct {
	reads uint64
	seen  C.uint64_t
}

var reads = (*atomic.Uint64)(unsafe.Pointer(C.covey_monitor_reads()))

// drain calls forget for each change that is new to the reader. That covers every call that has returned.
func (c *changes) drain(forget func(Span)) {
	now := reads.Load()
	if now == c.reads {
		return
	}
	c.reads = now
	for seen := c.seen; ; {
		span := C.covey_monitor_next(&seen)
		c.seen = seen
		if span.end == 0 {
			return
		}
		forget(Span{uintptr(span.start), uintptr(span.end)})
	}
}

// isPrivate reports whether every page is present and anonymous. Another process, or a call on a
// file, can take away any other with no event.
func isPrivate(pages Span) bool {
	const entrySize, present, fileOrShared = 8, 1 << 63, 1 << 61
	file, err := os.Open("/proc/self/pagemap")
	if err != nil {
		return false
	}
	defer file.Close()
	page := int64(os.Getpagesize())
	entries := make([]byte, pages.size()/page*entrySize)
	if _, err := file.ReadAt(entries, int64(pages.Start)/page*entrySize); err != nil {
		return false
	}
	for entry := range slices.Chunk(entries, entrySize) {
		if binary.NativeEndian.Uint64(entry)&(present|fileOrShared) != present {
			return false
		}
	}
	return true
}
