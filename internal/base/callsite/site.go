// Package callsite says which MPI call a program is in, and from which of its lines. Taking a site is
// cheap, and only printing one reads debug information. It is part of the base.
package callsite

import (
	"fmt"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/base/goruntime"
)

// Site is a place where the program calls MPI. It is comparable, and means something only in the
// process that took it.
type Site struct {
	Call   string  // such as MPI_Recv or mpi.Recv; empty if the program is not calling
	Return uintptr // the address that the call returns to, or 0
	InC    bool    // the address is not in Go code

	// Where a library makes the call, these may say how the program came to it.
	Outer  [2]uintptr // the return addresses of frames outside that library, or zeros
	Script string     // the line of a Python program, which takes their place
}

// module begins the name of each of Covey's functions.
var module, _, _ = strings.Cut(reflect.TypeFor[Site]().PkgPath(), "internal/")

// Internal reports whether the function of this name is one of Covey's, below its APIs.
func Internal(function string) bool { return strings.HasPrefix(function, module+"internal/") }

// Library reports whether the function of this name is Internal, or of the Go API.
func Library(function string) bool {
	return Internal(function) || strings.HasPrefix(function, module+"mpi.")
}

// chain is the return addresses of the innermost frames, where they are quick to get, or zeros.
type chain [16]uintptr

// recent caches the sites that some chains led to, by a hash of the chain.
var recent [61]atomic.Pointer[cached]

type cached struct {
	chain chain
	site  Site
}

// Caller returns the site of the Go program's call that the calling goroutine is in. The first time,
// that takes microseconds.
func Caller() Site {
	var c chain
	goruntime.ReturnAddresses(c[:])
	var sum uintptr
	for _, address := range c {
		sum += address
	}
	slot := &recent[sum%uintptr(len(recent))]
	if v := slot.Load(); v != nil && v.chain == c {
		return v.site
	}
	// A call that is inlined into the program has no return address, but its own frame is then the program's.
	s, call := unwind()
	if s.Return != 0 && (slices.Contains(c[:], s.Return) || slices.Contains(c[:len(c)-1], call)) {
		slot.Store(&cached{c, s})
	}
	return s
}

// unwind finds the outermost call of the Go API that is followed by a frame of the program's. It also
// returns the address in that call's own frame.
func unwind() (s Site, call uintptr) {
	var returns [32]uintptr
	for _, address := range returns[:runtime.Callers(3, returns[:])] {
		switch f := classify(address); {
		case f.ours:
			s.Call, call = f.call, address
		case f.runtime:
		case s.Call != "":
			s.Return = address
			return s, call
		}
	}
	return s, call
}

// frame is what Caller needs to know of an address.
type frame struct {
	ours, runtime bool
	call          string // the function's name, if it is of the Go API
}

// frames caches the results of classify, by address.
var frames sync.Map

func classify(address uintptr) frame {
	if f, ok := frames.Load(address); ok {
		return f.(frame)
	}
	at := goFrame(address)
	f := frame{runtime: strings.HasPrefix(at.Function, "runtime.")}
	f.ours = Library(at.Function) && !strings.HasSuffix(at.File, "_test.go")
	if f.ours && !Internal(at.Function) {
		f.call = strings.NewReplacer(module, "", "[...]", "", "(*", "", ")", "").Replace(at.Function)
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
		return Place{Text: Position(at.File, at.Line)}
	}
	place, ok := places.Load(s.Return)
	if !ok {
		place = locate(s.Return)
		places.Store(s.Return, place)
	}
	return place.(Place)
}

// From returns the places that led to a call from a library, the innermost first.
func (s Site) From() (from []Place) {
	if s.Script != "" {
		return []Place{{Text: s.Script}}
	}
	for _, address := range s.Outer {
		if address != 0 {
			from = append(from, Site{Return: address, InC: true}.Place())
		}
	}
	return from
}

// Describe returns the text of a call's place and of those that led to it, such as "VecNorm+0x4a from solve.c:12".
func Describe(at Place, from []Place) string {
	text := at.String()
	for _, p := range from {
		text += " from " + p.String()
	}
	return text
}

// places caches the results of locate, by address.
var places sync.Map

// Where returns "ring.c:12". Without debug information it gives "main+0x4a", without symbols
// "ring+0x11d9", and for a site with no address "".
func (s Site) Where() string { return Describe(s.Place(), s.From()) }

// String returns "MPI_Recv at ring.c:12".
func (s Site) String() string {
	if where := s.Where(); where != "" {
		return s.Call + " at " + where
	}
	return s.Call
}

// Position returns the text of a line of source.
func Position(file string, line int) string { return fmt.Sprintf("%s:%d", filepath.Base(file), line) }
