//go:build linux && !portable

package threads

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func bits(signals ...unix.Signal) (set uint64) {
	for _, s := range signals {
		set |= 1 << (s - 1)
	}
	return set
}

// unawaited are the signals whose handlers do not show that a program waits for one. Runtimes such
// as Python's and gfortran's handle them in every program.
var unawaited = bits(unix.SIGINT, unix.SIGTERM, unix.SIGQUIT) | // requests to end, which the end of the job is too
	bits(unix.SIGSEGV, unix.SIGBUS, unix.SIGFPE, unix.SIGILL, unix.SIGABRT, unix.SIGTRAP, unix.SIGSYS) | // faults
	bits(unix.SIGPIPE, unix.SIGXCPU, unix.SIGXFSZ) | // what only a thread that runs can cause
	bits(32, 33) // the C library's own

func handled() uint64 {
	main := inspect(os.Getpid())
	return main.number("SigCgt", 16)
}

// Alarmed reports whether a timer will run a signal handler of the program's.
func Alarmed() bool {
	timer, _ := unix.Getitimer(unix.ItimerReal) // its argument is valid
	return timer.Value.Nano() != 0 && handled()&bits(unix.SIGALRM) != 0 || read("/proc/self/timers") != ""
}

// AwaitedSignal returns a signal that a C program handles, and that a timer or another process may
// send to make it act. It returns 0 if there is none.
func AwaitedSignal() unix.Signal {
	awaited := handled() &^ unawaited
	for s := unix.Signal(1); s <= 64; s++ {
		if awaited&bits(s) != 0 {
			return s
		}
	}
	return 0
}

// HasChild reports whether the process has a child, which may be its watchdog.
func HasChild() bool {
	err := unix.Waitid(unix.P_ALL, 0, new(unix.Siginfo), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT|unix.WALL, nil)
	return !errors.Is(err, unix.ECHILD)
}
