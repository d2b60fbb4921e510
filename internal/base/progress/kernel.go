//go:build linux && !portable

package progress

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/goruntime"
	"github.com/covey-mpi/covey/internal/base/shm"
)

// kernel is where the watcher sleeps: an epoll set of the doorbell and the watched descriptors.
type kernel struct {
	epoll    int
	doorbell shm.Doorbell
	watched  []int
	events   [4]unix.EpollEvent

	// A goroutine waits for the set in Go's own poller, which frees its thread and processor.
	file  *os.File
	conn  syscall.RawConn
	ready func(uintptr) bool
}

func (k *kernel) open(cThreads bool) (err error) {
	k.doorbell, err = shm.NewDoorbell()
	if err != nil {
		return err
	}
	k.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		k.doorbell.Close()
		return fmt.Errorf("epoll_create: %w", err)
	}
	// Edge-triggered, so that the doorbell's count never has to be read.
	err = k.control(unix.EPOLL_CTL_ADD, int(k.doorbell), unix.EPOLLIN|unix.EPOLLET)
	if !cThreads {
		err = errors.Join(err, unix.SetNonblock(k.epoll, true))
	}
	k.file = os.NewFile(uintptr(k.epoll), "epoll")
	if err == nil && !cThreads {
		k.conn, err = k.file.SyscallConn()
		k.ready = func(uintptr) bool { return k.collect(0) }
	}
	if err != nil {
		k.close()
	}
	return err
}

func (k *kernel) close() {
	k.file.Close()
	k.doorbell.Close()
}

func (k *kernel) control(op, fd int, events uint32) error {
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(k.epoll, op, fd, &unix.EpollEvent{Events: events}))
}

// arm turns the watched descriptors on for one event. Left on, they would wake Go's poller
// for every packet while the rank spins.
func (k *kernel) arm() {
	for _, fd := range k.watched {
		if err := k.control(unix.EPOLL_CTL_MOD, fd, unix.EPOLLIN|unix.EPOLLONESHOT); err != nil {
			panic(fmt.Sprintf("progress: a watched descriptor was closed: %v", err))
		}
	}
}

// sleep runs without the lock. Only the watcher calls it, so only the watcher uses events.
func (k *kernel) sleep() {
	if k.conn == nil {
		k.collect(-1)
	} else if err := k.conn.Read(k.ready); err != nil {
		panic(fmt.Sprintf("progress: the engine's descriptor was closed: %v", err))
	}
}

// collect reports whether anything happened. A signal counts: waking early is harmless.
func (k *kernel) collect(timeout int) bool {
	return goruntime.Sleep(unix.SYS_EPOLL_PWAIT, uintptr(k.epoll), uintptr(unsafe.Pointer(&k.events)), uintptr(len(k.events)), uintptr(timeout)) != 0
}

// Doorbell returns the descriptor that wakes this rank. Any thread or process may ring it, at
// any time. It needs no lock.
func (e *Engine) Doorbell() shm.Doorbell { return e.kernel.doorbell }

// Watch has a sleeping rank woken when fd is readable. Unwatch it before closing it.
func (e *Engine) Watch(fd int) error {
	if err := e.kernel.control(unix.EPOLL_CTL_ADD, fd, unix.EPOLLONESHOT); err != nil {
		return err
	}
	e.kernel.watched = append(e.kernel.watched, fd)
	e.Nudge()
	return nil
}

// Unwatch undoes Watch. Closing the descriptor then takes it out of the set.
func (e *Engine) Unwatch(fd int) {
	e.kernel.watched = slices.DeleteFunc(e.kernel.watched, func(other int) bool { return other == fd })
}

func yieldCore() { unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0) }

// BackOff waits for a lock whose holder may have lost its core. It returns at once until try is 0,
// then yields the core, and then sleeps for up to a millisecond. It needs no lock.
func BackOff(try int) {
	const yields = 224
	if try >= yields {
		pause := unix.NsecToTimespec(int64(min(try-yields+1, 100)) * 10_000)
		_ = unix.Nanosleep(&pause, nil) // an early return only means an early retry
	} else if try >= 0 {
		yieldCore()
	}
}

// The commands of membarrier(2).
const (
	privateExpedited         = 1 << 3
	registerPrivateExpedited = 1 << 4
)

func membarrier(command uintptr) unix.Errno {
	_, _, err := unix.Syscall(unix.SYS_MEMBARRIER, command, 0, 0)
	return err
}

var (
	registering sync.Once
	registered  atomic.Bool
)

// haveMembarrier registers the process in the background, since that takes some milliseconds.
func haveMembarrier() bool {
	registering.Do(func() { go func() { registered.Store(membarrier(registerPrivateExpedited) == 0) }() })
	return registered.Load()
}

func fenceAllThreads() error {
	if errno := membarrier(privateExpedited); errno != 0 {
		return errno
	}
	return nil
}

// Nap sleeps for at most d, and sets none of Go's timers.
func Nap(d time.Duration) {
	pause := unix.NsecToTimespec(int64(d))
	_ = unix.Nanosleep(&pause, nil) // a signal only ends it early
}
