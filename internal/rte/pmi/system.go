//go:build linux && !portable

package pmi

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// awaitReader waits until a pipe is empty, since launchers stop reading when they end a job.
func awaitReader(pipe *os.File) {
	for start := time.Now(); time.Since(start) < abortWait; time.Sleep(time.Millisecond) {
		if unread, err := unix.IoctlGetUint32(int(pipe.Fd()), unix.TIOCINQ); err != nil || unread == 0 {
			return
		}
	}
}

func hasExited(pid int) bool { return errors.Is(unix.Kill(pid, 0), unix.ESRCH) }

func kill(pid int) error { return unix.Kill(pid, unix.SIGKILL) }
