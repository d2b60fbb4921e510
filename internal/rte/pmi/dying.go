//go:build linux && !portable

package pmi

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// The kernel closes a dying process's sockets only after its last thread has freed its memory. That takes
// milliseconds, and for a large rank seconds. The other threads end at once, so a server watches one of them.

// watchDeath calls dying once no thread of a process can act again, unless stop is called first. It may also
// never call it: before Linux 6.9, say, or if the thread that it watches ends alone.
func watchDeath(pid int, dying func()) (stop func()) {
	threads := threadsOf(pid)
	if self, _ := os.Readlink("/proc/self"); len(threads) < 2 || self != strconv.Itoa(os.Getpid()) { // /proc may be another namespace's
		return func() {}
	}
	fd, err := unix.PidfdOpen(threads[1], unix.PIDFD_THREAD|unix.PIDFD_NONBLOCK)
	if err != nil {
		return func() {}
	}
	thread := os.NewFile(uintptr(fd), "pidfd")
	go func() {
		raw, err := thread.SyscallConn()
		if err == nil {
			err = raw.Read(isReadable)
		}
		for pause := 20 * time.Microsecond; err == nil && pause < time.Second; pause += pause / 4 {
			if allExiting(pid) {
				dying()
				return
			}
			time.Sleep(pause)
		}
	}()
	return func() { thread.Close() }
}

func isReadable(fd uintptr) bool {
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
	return n > 0
}

// threadsOf lists the oldest first. It may miss some while others end.
func threadsOf(pid int) (threads []int) {
	folder, err := os.Open(fmt.Sprintf("/proc/%d/task", pid))
	if err != nil {
		return nil
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(0)
	for _, name := range names {
		id, _ := strconv.Atoi(name)
		threads = append(threads, id)
	}
	return threads
}

// allExiting reports whether every thread of a process is in the kernel's exit.
func allExiting(pid int) bool {
	exiting, left := threadState(pid, pid)
	if !exiting {
		return false
	}
	for _, thread := range threadsOf(pid) {
		if thread == pid {
			continue
		}
		if exiting, _ := threadState(pid, thread); exiting {
			left--
		}
	}
	return left == 1
}

// threadState also returns how many threads the process has.
func threadState(pid, thread int) (exiting bool, threads int) {
	const flagsField, threadsField, pfExiting = 6, 17, 4 // counted from the one after the command's name
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/stat", pid, thread))
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= threadsField {
		return false, 0
	}
	flags, _ := strconv.ParseUint(fields[flagsField], 10, 64)
	threads, _ = strconv.Atoi(fields[threadsField])
	return flags&pfExiting != 0, threads
}
