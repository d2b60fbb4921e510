package testenv

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// LeaveDescriptors lets this process open only n more descriptors until the test ends, and returns
// the limit that it has set. No other test may run in parallel.
func LeaveDescriptors(t testing.TB, n int) int {
	t.Helper()
	var old unix.Rlimit
	setLimit := func(limit unix.Rlimit) {
		if err := unix.Setrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
			t.Fatal(os.NewSyscallError("setrlimit", err))
		}
	}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &old) // it fails only for a bad argument
	limit := 0
	for free := 0; ; limit++ {
		if _, err := unix.FcntlInt(uintptr(limit), unix.F_GETFD, 0); err != nil {
			free++
		}
		if free > n {
			break
		}
	}
	setLimit(unix.Rlimit{Cur: uint64(limit), Max: old.Max})
	t.Cleanup(func() { setLimit(old) })
	return limit
}
