package goruntime

import (
	"reflect"
	"runtime"
	"slices"
	"strings"
)

// FuncName returns the name of a function as stacks show it, without type arguments. Code that looks
// for a function in a stack gets its name here, so that it follows a move or a renaming.
func FuncName(f any) string {
	return strings.TrimSuffix(runtime.FuncForPC(reflect.ValueOf(f).Pointer()).Name(), "[...]")
}

// maxDepth is how many frames are searched for a deferred call.
const maxDepth = 64

// functions names those that the calling goroutine is in, innermost first.
func functions() (names []string) {
	var returns [maxDepth]uintptr
	frames := runtime.CallersFrames(returns[:runtime.Callers(2, returns[:])])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		names = append(names, frame.Function)
	}
	return names
}

// Panicking reports whether the calling goroutine runs deferred calls because of a panic or runtime.Goexit.
func Panicking() bool {
	return slices.ContainsFunc(functions(), func(name string) bool { return name == "runtime.gopanic" || name == "runtime.Goexit" })
}

// Deferred reports whether the calling goroutine seems to be in a deferred call of the program's.
//
// A function that returns makes most such calls itself, with no frame of the runtime's between. So a
// function literal that was called by the function around it counts too, unless ignore says
// that it is not the program's.
func Deferred(ignore func(function string) bool) bool {
	names := functions()
	for i, name := range names[:len(names)-1] {
		literal := strings.HasPrefix(name, names[i+1]+".") && !ignore(name)
		if literal || name == "runtime.deferreturn" {
			return true
		}
	}
	return Panicking() || inDeferWrapper()
}

// inDeferWrapper looks for the function in which the compiler wraps "defer f(x)". Only frame
// pointers show it, since runtime.Callers leaves it out.
func inDeferWrapper() bool {
	var returns [maxDepth]uintptr
	ReturnAddresses(returns[:])
	return slices.ContainsFunc(returns[:], func(address uintptr) bool {
		inlined := runtime.FuncForPC(address - 1)
		return inlined != nil && strings.Contains(runtime.FuncForPC(inlined.Entry()).Name(), ".deferwrap")
	})
}
