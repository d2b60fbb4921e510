// Package callsite says which MPI call a program is in, and from which of its lines. Taking a site is
// cheap, and only printing one reads debug information. It is part of the base.
package callsite

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// Site is a place where the program calls MPI. It is comparable, and means something only in the
// process that took it.
type Site struct {
	Call   string  // such as MPI_Recv or mpi.Recv; empty if the program is not calling
	Return uintptr // the address that the call returns to, or 0
	InC    bool    // the address is not in Go code
}

const module = "github.com/covey-mpi/covey/"

// chain is the return addresses of the innermost frames, where they are quick to get, or zeros.
type chain [16]uintptr

// recent holds the sites that some chains led to.
var recent [61]atomic.Pointer[visit]

type visit struct {
	chain chain
	site  Site
}

// Caller returns the site of the Go program's call that the calling goroutine is in. The first time,
// that takes microseconds.
func Caller() Site {
	var c chain
	follow(c[:])
	var sum uintptr
	for _, address := range c {
		sum += address
	}
	slot := &recent[sum%uintptr(len(recent))]
	if v := slot.Load(); v != nil && v.chain == c {
		return v.site
	}
	s := unwind()
	if s.Return != 0 && slices.Contains(c[:], s.Return) {
		slot.Store(&visit{c, s})
	}
	return s
}

func unwind() Site {
	var returns [32]uintptr
	var s Site
	for _, address := range returns[:runtime.Callers(3, returns[:])] {
		switch f := classify(address); {
		case f.ours:
			s.Call = f.call
		case f.runtime:
		case s.Call != "":
			s.Return = address
			return s
		}
	}
	return s
}

// frame is what Caller needs to know of an address.
type frame struct {
	ours, runtime bool
	call          string // the function's name, if it is of the Go API
}

var frames sync.Map

func classify(address uintptr) frame {
	if f, ok := frames.Load(address); ok {
		return f.(frame)
	}
	at := goFrame(address)
	f := frame{runtime: strings.HasPrefix(at.Function, "runtime.")}
	if name, ok := strings.CutPrefix(at.Function, module); ok && !strings.HasSuffix(at.File, "_test.go") {
		if strings.HasPrefix(name, "mpi.") {
			f.call = strings.NewReplacer("[...]", "", "(*", "", ")", "").Replace(name)
		}
		f.ours = f.call != "" || strings.HasPrefix(name, "internal/")
	}
	frames.Store(address, f)
	return f
}

func goFrame(address uintptr) runtime.Frame {
	at, _ := runtime.CallersFrames([]uintptr{address}).Next()
	return at
}

// Place returns where the site is, in a form that other processes on the host understand.
func (s Site) Place() Place {
	switch {
	case s.Return == 0:
		return Place{}
	case !s.InC:
		at := goFrame(s.Return)
		return Place{Text: position(at.File, at.Line)}
	}
	place, ok := places.Load(s.Return)
	if !ok {
		place = locate(s.Return)
		places.Store(s.Return, place)
	}
	return place.(Place)
}

var places sync.Map

// Where returns "ring.c:12". Without debug information it gives "main+0x4a", without symbols
// "ring+0x11d9", and for a site with no address "".
func (s Site) Where() string { return s.Place().String() }

// String returns "MPI_Recv at ring.c:12".
func (s Site) String() string {
	if where := s.Where(); where != "" {
		return s.Call + " at " + where
	}
	return s.Call
}

func position(file string, line int) string { return fmt.Sprintf("%s:%d", filepath.Base(file), line) }
