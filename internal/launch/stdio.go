package launch

import (
	"errors"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/launch/daemon"
)

// stream is one of mpirun's standard streams. Any process that shares it may set O_NONBLOCK at any
// time, as ssh does, so its methods wait where the kernel would not.
type stream int

const (
	stdin stream = iota
	stdout
	stderr
)

func (s stream) await(event int16) {
	_, _ = unix.Poll([]unix.PollFd{{Fd: int32(s), Events: event}}, -1) // the next transfer reports an error
}

func retryable(err error) bool { return errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) }

// Write returns EPIPE where os.Stdout would end mpirun, and with it ranks that are saving their work.
func (s stream) Write(data []byte) (written int, err error) {
	for written < len(data) {
		n, err := unix.Write(int(s), data[written:])
		written += max(n, 0)
		if retryable(err) {
			s.await(unix.POLLOUT)
		} else if err != nil {
			return written, err
		}
	}
	return written, nil
}

// readInput returns 0 at the end of the input, and after an error.
func readInput(buffer []byte) int {
	for {
		stdin.await(unix.POLLIN)
		if _, background := inputTerminal(); background { // as after Ctrl-Z and bg
			time.Sleep(moment)
			continue
		}
		n, err := unix.Read(int(stdin), buffer)
		if !retryable(err) {
			return max(n, 0)
		}
	}
}

// inputTerminal reports whether standard input is mpirun's terminal, and whether reading it would stop mpirun.
func inputTerminal() (terminal, background bool) {
	foreground, err := unix.IoctlGetUint32(int(stdin), unix.TIOCGPGRP)
	return err == nil, err == nil && int(foreground) != unix.Getpgrp()
}

// prepareDirectInput reports whether a rank can inherit standard input and be sure that its reads
// block. For that it opens a pipe afresh, which gives it flags that no other process shares.
func prepareDirectInput() bool {
	var file unix.Stat_t
	var system unix.Statfs_t
	if unix.Fstat(int(stdin), &file) != nil || file.Mode&unix.S_IFMT == unix.S_IFSOCK {
		return false
	}
	if file.Mode&unix.S_IFMT != unix.S_IFIFO {
		return true
	}
	if unix.Fstatfs(int(stdin), &system) != nil || system.Type != unix.PIPEFS_MAGIC {
		return false // to open a named pipe is to wait for its next writer
	}
	fd, err := unix.Open("/proc/self/fd/0", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false // it is another user's
	}
	defer unix.Close(fd)
	return unix.Dup3(fd, int(stdin), 0) == nil
}

// chooseInput decides how standard input reaches its rank. A rank is never in the terminal's
// foreground, so it cannot read one itself.
func (h *head) chooseInput(l *daemon.Launch) {
	terminal, background := inputTerminal()
	l.Reader, l.Prompter = h.reader, daemon.NoRank
	if background {
		l.Reader = daemon.NoRank
	}
	l.Direct = !terminal && l.Reader >= 0 && l.Job.HostOf(l.Reader) == 0 && prepareDirectInput()
	// Half a line is worth showing to a person, and harmless where no other rank can tear it.
	if _, err := unix.IoctlGetTermios(1, unix.TCGETS); err == nil || terminal || l.Job.Size == 1 {
		l.Prompter = max(h.reader, 0)
	}
	if h.style.Raw {
		l.Prompter = daemon.AllRanks
	}
}

// forwardInput sends standard input to the daemon of the rank that reads it, or to daemon.Everyone.
func (h *head) forwardInput(host int) {
	for buffer := make([]byte, 64<<10); ; {
		h.inputWindow <- struct{}{}
		n := readInput(buffer)
		h.tell(host, daemon.Input{Data: slices.Clone(buffer[:n])})
		if n == 0 {
			return
		}
	}
}
