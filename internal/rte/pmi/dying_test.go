//go:build linux && !portable

package pmi

import (
	"os"
	"os/exec"
	"testing"

	"golang.org/x/sys/unix"
)

func TestOnlyAKilledProcessCountsAsExiting(t *testing.T) {
	if allExiting(os.Getpid()) {
		t.Error("the test itself counts as exiting")
	}
	child := exec.Command("sleep", "1000")
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	pid := child.Process.Pid
	alive := !allExiting(pid)
	_ = child.Process.Kill()
	for unix.Waitid(unix.P_PID, pid, nil, unix.WEXITED|unix.WNOWAIT, nil) == unix.EINTR {
		continue
	}
	if dead := allExiting(pid); !alive || !dead {
		t.Errorf("a process counts as alive before its kill: %v; as exiting afterwards: %v", alive, dead)
	}
	_ = child.Wait() // it reports the kill
}
