//go:build profiling

package main

// #define _GNU_SOURCE
// #include <signal.h>
// #include <stdbool.h>
// #include <stdint.h>
// #include <time.h>
// #include <unistd.h>
// extern bool covey_core_trampoline(uintptr_t method, uintptr_t call);
//
// // The profiler's own 100 samples a second would miss most calls of a few nanoseconds.
// static inline void sample_often(void) {
//     struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF, ._sigev_un._tid = getpid()};
//     struct itimerspec period = {{0, 100000}, {0, 100000}};
//     timer_t timer;
//     signal(SIGPROF, SIG_IGN);
//     timer_create(CLOCK_MONOTONIC, &event, &timer);
//     timer_settime(timer, 0, &period, 0);
// }
import "C"

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"runtime/pprof"
	"time"
	"unsafe"
)

// covey_core_trampoline makes direct calls through cgo, since the profiler sees only goroutines.
//
//export covey_core_trampoline
func covey_core_trampoline(method, call C.uintptr_t) C.bool {
	return C.bool((*(*func(uintptr) bool)(unsafe.Pointer(&method)))(uintptr(call)))
}

// For make profile. A C program's exit runs no Go code, so each short stretch gets a file of its own.
func init() {
	trampolines.Call = 0
	if os.Getenv("DIRECT") == "1" { // the other runs profile the general path
		trampolines.Call = uintptr(C.covey_core_trampoline)
	}
	trampolines.CallAnywhere = trampolines.Call
	C.sample_often()
	go func() {
		for stretch := 0; ; stretch++ {
			if err := record(fmt.Sprintf("%d-%d.prof", os.Getpid(), stretch)); err != nil {
				log.Fatal(err)
			}
		}
	}()
}

func record(name string) error {
	var profile bytes.Buffer
	if err := pprof.StartCPUProfile(&profile); err != nil {
		return err
	}
	time.Sleep(150 * time.Millisecond)
	pprof.StopCPUProfile()
	return os.WriteFile(name, profile.Bytes(), 0o666)
}
