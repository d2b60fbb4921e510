//go:build linux && !portable

package ports

import (
	"os"

	"golang.org/x/sys/unix"
)

func socketPair() ([2]int, error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	return ends, os.NewSyscallError("socketpair", err)
}
