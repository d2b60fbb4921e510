//go:build linux && !portable

package threads

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/callsite"
)

// thread is what /proc says of one of this process's threads.
type thread struct {
	id       int
	status   map[string]string
	switches uint64   // how often it has left a processor
	call     []uint64 // the system call that it sleeps in, and its arguments; nil if there is none
}

// all returns nil if it cannot list the threads.
func all() (threads []thread) {
	entries, _ := os.ReadDir("/proc/self/task")
	for _, entry := range entries {
		id, _ := strconv.Atoi(entry.Name()) // the kernel's own number
		threads = append(threads, inspect(id))
	}
	return threads
}

// inspect reads one thread. If it cannot, the thread seems to be running.
func inspect(id int) thread {
	t := thread{id: id, status: map[string]string{}}
	folder := "/proc/self/task/" + strconv.Itoa(id)
	for _, field := range strings.Fields(read(folder + "/syscall")) {
		word, err := strconv.ParseUint(field, 0, 64)
		if err != nil {
			break
		}
		t.call = append(t.call, word)
	}
	if len(t.call) < 7 {
		t.call = nil
	}
	for line := range strings.Lines(read(folder + "/status")) {
		name, value, _ := strings.Cut(line, ":")
		t.status[name] = strings.TrimSpace(value)
	}
	t.switches = t.number("voluntary_ctxt_switches", 10) + t.number("nonvoluntary_ctxt_switches", 10)
	return t
}

func read(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

func (t *thread) number(name string, base int) uint64 {
	n, _ := strconv.ParseUint(t.status[name], base, 64)
	return n
}

// Debugged reports whether a debugger is attached to the process.
func Debugged() bool {
	main := inspect(os.Getpid())
	return main.number("TracerPid", 10) != 0
}

// OthersParked reports whether each thread of a C program, other than those listed, sleeps until
// another thread of the process wakes it. It runs on one of Go's threads. It reads the threads one
// by one, so the answer holds only once a second call has found the same count of switches.
func OthersParked(waiting []int) (parked bool, switches uint64) {
	// Go's threads have a mask that a program's would not: every signal but the faults and SIGSTKFLT.
	own, threads := inspect(unix.Gettid()), all()
	if own.number("SigBlk", 16) == 0 || threads == nil {
		return false, 0
	}
	for _, t := range threads {
		if slices.Contains(waiting, t.id) || t.status["SigBlk"] == own.status["SigBlk"] || strings.HasPrefix(t.status["State"], "Z") {
			continue
		}
		if !t.parked() {
			return false, 0
		}
		switches += uint64(t.id)<<32 + t.switches // the id shows that one thread has replaced another
	}
	return true, switches
}

// These come from linux/futex.h.
const (
	futexWait       = 0
	futexWaitBitset = 9
	futexCommand    = 127
	futexPrivate    = 128
)

// parked reports whether the thread waits, with no time limit, on a word that no other process can reach.
func (t *thread) parked() bool {
	if t.call == nil || t.call[0] != unix.SYS_FUTEX {
		return false
	}
	address, operation, limit := t.call[1], t.call[2], t.call[4]
	command := operation & futexCommand
	return (command == futexWait || command == futexWaitBitset) && limit == 0 && (operation&futexPrivate != 0 || callsite.MappingOf(address).Private)
}

// Own returns the id of the calling thread.
func Own() int { return unix.Gettid() }
