package daemon

import (
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// lateOutput keeps what the ranks' children write after the job has ended. To close their pipes would lose
// that, and kill them with SIGPIPE. To wait would let a server that a rank has started keep the job open.
type lateOutput struct {
	mu    sync.Mutex
	file  *os.File
	named bool // the user has been told of the file
}

// take has a process that outlives the daemon copy a pipe to the file. It returns what to tell the user, if anything.
func (l *lateOutput) take(pipe *os.File, rank int) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	host, _ := os.Hostname() // only a message needs it
	lead := fmt.Sprintf("mpirun: rank %d has left a process running on %s", rank, host)
	if err := l.copy(pipe); err != nil {
		return fmt.Sprintf("%s, whose further output cannot be kept: %v\n", lead, err)
	}
	if l.named {
		return ""
	}
	l.named = true
	return fmt.Sprintf("%s; its late output goes to %s\n", lead, l.file.Name())
}

func (l *lateOutput) copy(pipe *os.File) (err error) {
	if l.file == nil {
		if l.file, err = os.CreateTemp("", "covey-late-output-"); err != nil {
			return err
		}
	}
	if err := unix.SetNonblock(int(pipe.Fd()), false); err != nil {
		return err
	}
	cat := exec.Command("cat")
	cat.Stdin, cat.Stdout, cat.Dir, cat.SysProcAttr = pipe, l.file, "/", &syscall.SysProcAttr{Setsid: true}
	return cat.Start()
}
