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

	"github.com/covey-mpi/covey/internal/base/callsite"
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

// watch has the kernel report changes to the whole of each mapping that pages touch, for as long as that exists.
// To watch a part, or to stop watching one, would split the mapping, and mremap could then not grow it.
func watch(pages Span) bool {
	if !Available() {
		return false
	}
	first := callsite.MappingOf(uint64(pages.Start))
	last := first
	if uint64(pages.End) > first.End {
		last = callsite.MappingOf(uint64(pages.End - 1))
	}
	whole := Span{uintptr(first.Start), uintptr(last.End)}
	return first.Private && last.Private && bool(C.covey_monitor_watch(monitor(), whole.inC()))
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
