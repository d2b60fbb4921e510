// Package goruntime holds what Covey assumes of Go's runtime, compiler and tools beyond what Go
// promises. Each assumption has a test that fails if a new release of Go breaks it. The package is
// part of the base, and imports nothing of Covey's.
//
// The code and the tests for these are here:
//
//   - [Goroutines]: runtime.Stack prints states, functions and creators in today's format.
//   - [PollerWait]: the runtime waits for timers and the network in one epoll_pwait for 128 events,
//     which has no time limit exactly when no timer is pending.
//   - [GoroutineID]: assembly finds the goroutine's record, g, in a known place, and g never moves.
//   - [ReturnAddresses]: frames are chained on amd64, and g starts with the bounds of the stack.
//   - [Panicking], [Deferred]: deferred calls run under runtime.gopanic, runtime.Goexit,
//     runtime.deferreturn or a wrapper named deferwrap, and a function literal is named after the
//     function around it.
//   - [FuncName]: the name of a generic function ends in "[...]".
//   - [TypeID]: the first word of an interface identifies its type.
//   - [StoreRelease]: the compiler moves no access across an atomic load.
//   - [InHeap]: runtime.findObject can be linked to, and finds nothing outside the heap.
//   - [ReserveStack]: calling an assembly function with a large frame grows the stack.
//
// The code for these is elsewhere, and their tests are here:
//
//   - The Makefile sets runtime.godebugDefault, which the runtime reads as it does GODEBUG, and the
//     runtime knows each of the settings.
//   - Transports give the addresses of buffers to the kernel and to peers: the heap never moves.
//
// The rest need a C program or the go command. Their tests are in libmpi/test unless a path is given.
//
//   - [Trampolines]: Go code needs of its caller only the registers that direct_amd64.s sets, and of g
//     only its stack limit. Tested by TestDirectCallsNeedNoRuntime and testdata/direct_*.c.
//   - [CallC]: runtime.asmcgocall can be linked to, and works on a C thread's own stack too. Tested by
//     internal/mca/pml's tests over UCX, and by testdata/direct_soak.c over it.
//   - [StoreRooted]: the collector frees nothing that was reachable when its cycle began. Tested by
//     testdata/direct_soak.c.
//   - [Sleep]: cgo runs C on the thread's own stack, and on amd64 keeps the chain of frame pointers.
//     Tested by testdata/hazards/queries.c.
//   - libmpi/libcovey/runtime.c: the second thread that the runtime starts is its monitor, sysmon. Its
//     threads unblock only the signals that runtime.sigtable marks, and it starts the first before it reads
//     those marks. It learns a caller's stack from x_cgo_getstackbound, and works with any bounds that hold the
//     stack. Tested by testdata/host_process.c.
//   - The same file: the runtime starts threads and maps memory through the C library, and reserves
//     two tables of 512 MiB of which it maps each page before use. Tested by testdata/hazards/thread_locals.c.
//   - libmpi/front/onstack.c: only on arm64 does Go keep data below the stack pointer. Tested by
//     testdata/host_signals.c.
//   - The deadlock detector tells Go's threads from a C program's by the signal mask that they all
//     inherit. Tested by runtime_threads_take_no_signal in that file, and by TestStalledJobs.
//   - capi.Attach: a C thread keeps one goroutine for all its calls, with that goroutine's stack
//     and its debug.SetPanicOnFault. Tested by testdata/host_signals.c and testdata/p2p_errors.c.
//   - libmpi/front/signals.c: the runtime takes only the signals listed there, and its handler can
//     be called from another. Tested by starting_changes_nothing in testdata/host_process.c, and by
//     TestProcessEndsAsACProgramWould.
//   - Package fpenv: a call from C into Go leaves the floating-point mode as it is. Tested by
//     testdata/rounding.c.
//   - mpi/testcache.go and the launcher's daemon: go test has GODEBUG in the key of its cache, and
//     caches no result without a log. Tested by cmd/covey/testdata/local/gotest.txtar.
package goruntime

import "unsafe"

// TypeID returns a number that identifies the dynamic type of value. It is inlined to one load.
func TypeID(value any) uintptr { return *(*uintptr)(unsafe.Pointer(&value)) }

// ReserveStack makes sure of 896 KiB of free stack, for a C signal handler that was installed without
// SA_ONSTACK and so runs on the goroutine's. Its frame is that large and its body is empty, so once
// the stack has grown it costs one comparison. It is in assembly because Go would zero the frame.
func ReserveStack()
