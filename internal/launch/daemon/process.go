package daemon

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// process is a rank. It leads a process group, so that a wrapper script's children end with it.
//
// Its kill pipe is one of which the daemon holds both ends, each set to send the group SIGKILL
// when the other closes. So the kernel ends the group however the daemon dies, and a process id
// that has been used again is never hit.
type process struct {
	pid      int
	exited   bool
	killPipe []int
}

func pipe() (read, write int, err error) {
	var ends [2]int
	err = unix.Pipe2(ends[:], unix.O_CLOEXEC)
	return ends[0], ends[1], os.NewSyscallError("pipe", err)
}

func fcntl(fd, command, argument int) error {
	_, err := unix.FcntlInt(uintptr(fd), command, argument)
	return os.NewSyscallError("fcntl", err)
}

// armKillPipe makes the kill pipe.
func (p *process) armKillPipe() error {
	read, write, err := pipe()
	if err != nil {
		return err
	}
	p.killPipe = []int{read, write}
	for _, fd := range p.killPipe {
		err = errors.Join(err, fcntl(fd, unix.F_SETSIG, int(unix.SIGKILL)), fcntl(fd, unix.F_SETOWN, -p.pid), fcntl(fd, unix.F_SETFL, unix.O_ASYNC))
	}
	return err
}

func (p *process) signal(s syscall.Signal) {
	if !p.exited {
		_ = syscall.Kill(-p.pid, s) // it may have ended just now
	}
}

// running reports whether the rank, or a process that it left in its group, is still there. Those
// are the daemon's children by then, so the group's id cannot have been used again.
func (p *process) running() bool {
	return !p.exited || unix.Waitid(unix.P_PGID, p.pid, new(unix.Siginfo), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) == nil
}

func (p *process) kill() {
	if p.running() {
		_ = syscall.Kill(-p.pid, syscall.SIGKILL) // it may have ended just now
	}
	for _, fd := range p.killPipe {
		unix.Close(fd)
	}
	p.killPipe = nil
}

// removeFabricFile removes the file that libfabric's shm provider has while MPI starts. Its name is made of
// the process, the user and the endpoint's number.
func (p *process) removeFabricFile() { os.Remove(fmt.Sprintf("/dev/shm/%d:%d:0", p.pid, os.Getuid())) }

// detach lets the group outlive the daemon.
func (p *process) detach() {
	for _, fd := range p.killPipe {
		_ = fcntl(fd, unix.F_SETOWN, 0) // the descriptor is open, so this cannot fail
	}
}
