// Core is libcovey.so, the Go half of the C library, which the front loads. It holds only what
// needs cgo. Build it with make, which sets the runtime's options.
package main

/*
#cgo CFLAGS: -Wall -Werror
#include "host.h"
*/
import "C"

import (
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/goruntime"
	"github.com/covey-mpi/covey/libmpi/internal/capi"
)

func main() {}

func init() {
	capi.SetHost(host{})
	goruntime.SleepWith(func(number, a, b, c, d uintptr) int {
		return int(C.covey_sleep(C.uintptr_t(number), C.uintptr_t(a), C.uintptr_t(b), C.uintptr_t(c), C.uintptr_t(d)))
	})
}

//export covey_core_attach
func covey_core_attach(threads int32) uintptr { return capi.Attach(int(threads)) }

//export covey_core_call
func covey_core_call(function uint32, frame uintptr) int64 { return capi.Call(function, frame) }

//export covey_core_direct
func covey_core_direct(methods, query, call, callAnywhere, unwind *uintptr) {
	*methods, *query = capi.DirectCalls(), capi.DirectQuery()
	*call, *callAnywhere, *unwind = trampolines.Call, trampolines.CallAnywhere, trampolines.Unwind
}

var trampolines = goruntime.DirectTrampolines()

//export covey_core_answers
func covey_core_answers(table uintptr) { capi.ListAnswers(table) }

//export covey_core_fault
func covey_core_fault(function uint32, address uintptr) { capi.DirectFault(function, address) }

//export covey_core_watch_request
func covey_core_watch_request(request, function, state uintptr) {
	capi.WatchRequest(request, function, state)
}

//export covey_core_watch_value
func covey_core_watch_value(value, discard uintptr) { capi.WatchAttributeValue(value, discard) }

//export covey_core_exit
func covey_core_exit() { capi.Exit() }

type host struct{}

func (host) Environ() []string {
	var environ []string
	for entry := C.covey_environ(); entry != nil && *entry != nil; entry = (**C.char)(unsafe.Add(unsafe.Pointer(entry), unsafe.Sizeof(*entry))) {
		environ = append(environ, C.GoString(*entry))
	}
	return environ
}

func (host) LibraryPath() string { return C.GoString(C.covey_library_path()) }
func (host) Flush()              { C.covey_flush() }
func (host) RefuseSecondMPI()    { C.covey_refuse_second_mpi() }
func (host) Sanitized() bool     { return bool(C.covey_find_sanitizer()) }

func (host) NoteSpawnCodes(count int) { C.covey_note_spawn_codes(C.int(count)) }

func (host) Poisoned(address, size uintptr) bool {
	return bool(C.covey_poisoned(C.uintptr_t(address), C.uintptr_t(size)))
}

func (host) Copy(to, from, size uintptr) {
	C.covey_copy(C.uintptr_t(to), C.uintptr_t(from), C.uintptr_t(size))
}

func (host) CurrentCall() (function uint16, framePointer uintptr) {
	call := C.covey_current_call()
	return uint16(call), uintptr(call >> 16)
}

func (host) Backtrace(returns []uintptr) int {
	return int(C.covey_backtrace((*C.uintptr_t)(unsafe.Pointer(&returns[0])), C.int(len(returns))))
}

func (host) PythonLine() (file string, line int) {
	var name [512]C.char
	line = int(C.covey_python_line(&name[0], C.int(len(name))))
	return C.GoString(&name[0]), line
}

func (host) Calls() int { return int(C.covey_calls()) }
func (host) WatchExit() { C.covey_watch_exit() }

func (host) Allocate(size, alignment uintptr) uintptr {
	return uintptr(C.covey_allocate(C.uintptr_t(size), C.uintptr_t(alignment)))
}

func (host) LongDouble() (size, align int64) {
	return C.COVEY_LONG_DOUBLE_SIZE, C.COVEY_LONG_DOUBLE_ALIGN
}

func (host) Reduce(function uintptr, large bool, in, inout uintptr, count int64, datatype uintptr) {
	C.covey_reduce(C.uintptr_t(function), C.bool(large), C.uintptr_t(in), C.uintptr_t(inout), C.int64_t(count), C.uintptr_t(datatype))
}

func (host) Invoke(function uintptr, args [6]uintptr) int32 {
	return int32(C.covey_invoke(C.uintptr_t(function), C.uintptr_t(args[0]), C.uintptr_t(args[1]), C.uintptr_t(args[2]),
		C.uintptr_t(args[3]), C.uintptr_t(args[4]), C.uintptr_t(args[5])))
}
