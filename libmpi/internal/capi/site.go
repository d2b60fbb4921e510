package capi

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/base/callsite"
	"github.com/covey-mpi/covey/internal/base/shm"
)

// caller returns the site of the call that this thread is in, or none on a thread of our own.
// It follows frame pointers out of the front and of the libraries that stand on it.
func caller() callsite.Site {
	function, frame := host.CurrentCall()
	if frame == 0 {
		return callsite.Site{}
	}
	s := callsite.Site{Call: signatures[function].name, InC: true}
	for runtime.GOARCH != "s390x" { // whose frames are not chained
		record := (*[2]uintptr)(shm.Pointer(frame))
		s.Return = record[1]
		if next := record[0]; !inLayer(s.Return) || next <= frame || next-frame > maxFrame {
			break
		}
		frame = record[0]
	}
	return s
}

const maxFrame = 1 << 20

// callerInFull is caller, but a call from a library also gets its line of Python. Without one it gets the
// first frame outside that library, and the first in the executable.
func callerInFull() callsite.Site {
	s := caller()
	if s.Return == 0 {
		return s
	}
	library := s.Place().Object
	if library == executable() {
		return s
	}
	if file, line := host.PythonLine(); file != "" {
		s.Script = callsite.Position(file, line)
		return s
	}
	var room [64]uintptr
	returns := room[:host.Backtrace(room[:])]
	at := slices.Index(returns, s.Return)
	for i, outer := at+1, 0; at >= 0 && i < len(returns); i++ {
		object := callsite.Site{Return: returns[i], InC: true}.Place().Object
		if object == executable() || outer == 0 && object != library {
			s.Outer[outer] = returns[i]
			outer++
		}
		if object == executable() {
			break
		}
	}
	return s
}

var executable = sync.OnceValue(func() string {
	path, _ := os.Executable() // without it, every file counts as a library
	return path
})

// region is a mapping that has held a caller. Finding one takes a third of a millisecond, so they are kept.
type region struct {
	start, end uint64
	layer      bool
	next       *region
}

var regions atomic.Pointer[region]

// inLayer reports whether an address is in one of Covey's C or Fortran libraries. Those are named
// libmpi*, lie beside or below the core, and keep frame pointers.
func inLayer(address uintptr) bool {
	at := uint64(address)
	for r := regions.Load(); r != nil; r = r.next {
		if r.start <= at && at < r.end {
			return r.layer
		}
	}
	m := callsite.MappingOf(at)
	if m.End == 0 {
		m.Start, m.End = at, at+1
	}
	layer := strings.HasPrefix(filepath.Base(m.Path), "libmpi") && strings.HasPrefix(m.Path, filepath.Dir(host.LibraryPath())+"/")
	regions.Store(&region{m.Start, m.End, layer, regions.Load()}) // one that a race drops is found again
	return layer
}
