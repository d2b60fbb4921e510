package capi

import (
	"path/filepath"
	"runtime"
	"strings"
	"sync"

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

var layers sync.Map

// inLayer reports whether an address is in one of Covey's C or Fortran libraries. Those are named
// libmpi*, lie beside or below the core, and keep frame pointers.
func inLayer(address uintptr) bool {
	ours, ok := layers.Load(address)
	if !ok {
		path := callsite.MappingOf(uint64(address)).Path
		ours = strings.HasPrefix(filepath.Base(path), "libmpi") && strings.HasPrefix(path, filepath.Dir(host.LibraryPath())+"/")
		layers.Store(address, ours)
	}
	return ours.(bool)
}
