package threads

import (
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Outlook is what a Go program's goroutines can do, other than those that wait in MPI.
type Outlook struct {
	Active    bool // one runs, or waits for something other than a goroutine
	Timed     bool // a timer is pending, or may be
	Selecting bool // one waits on a channel
}

// Goroutines looks at all goroutines at one instant, for which it stops them. Waiting is how many
// of the program's wait in MPI.
func Goroutines(waiting int) Outlook {
	if outlook := classify(stacks(), waiting); outlook.Active {
		return outlook
	}
	poller, idle := idlePoller()
	outlook := classify(stacks(), waiting)
	if idle {
		after := inspect(poller.id)
		idle = after.pollsForEver() && after.switches == poller.switches
	}
	outlook.Timed = !idle
	return outlook
}

// AnyGoroutineActive is Outlook.Active for a process whose goroutines are the ranks of any number
// of jobs. It ignores the caller.
func AnyGoroutineActive() bool {
	_, others, _ := strings.Cut(stacks(), "\n\n")
	others = strings.ReplaceAll(others, internal+"localjob.", "") // its goroutines run the program
	notWaiting := slices.DeleteFunc(strings.Split(others, "\n\n"), func(stack string) bool { return strings.Contains(stack, inWait) })
	return classify(strings.Join(notWaiting, "\n\n"), 0).Active
}

// idlePoller looks for the thread on which Go's runtime waits for timers and the network. No stack
// shows a timer of time.AfterFunc or of a context, but if that wait has no limit there is none, and
// setting one ends it.
func idlePoller() (thread, bool) {
	for range 40 {
		// The runtime starts the wait once it has seen that this goroutine is in a system call.
		nap := unix.NsecToTimespec(int64(25 * time.Millisecond))
		_ = unix.Nanosleep(&nap, nil) // an early return only means an early look
		threads := all()
		if i := slices.IndexFunc(threads, thread.polls); i >= 0 {
			return threads[i], threads[i].pollsForEver()
		}
	}
	return thread{}, false
}

// runtimeEvents is how many events the runtime's poller asks for.
const runtimeEvents = 128

func (t thread) polls() bool {
	return t.call != nil && t.call[0] == unix.SYS_EPOLL_PWAIT && t.call[3] == runtimeEvents
}

func (t thread) pollsForEver() bool { return t.polls() && int32(t.call[4]) == -1 }

// maxStacks bounds the text of all stacks.
const maxStacks = 64 << 20

// stacks returns "" if there are too many.
func stacks() string {
	for size := 64 << 10; size <= maxStacks; size *= 4 {
		text := make([]byte, size)
		if n := runtime.Stack(text, true); n < size {
			return string(text[:n])
		}
	}
	return ""
}

const internal = "github.com/covey-mpi/covey/internal/"

// inWait is in the stack of a goroutine that waits in MPI.
const inWait = "\n" + internal + "progress.(*Engine).wait("

// onChannel and onLock begin the states that only another goroutine, or a timer, ends.
var (
	onChannel = []string{"chan receive", "chan send", "select"}
	onLock    = []string{"sync.", "semacquire", "coroutine"}
)

func classify(stacks string, waiting int) (outlook Outlook) {
	outlook.Active = stacks == ""
	for stack := range strings.SplitSeq(stacks, "\n\n") {
		_, state, _ := strings.Cut(stack, " [")
		is := func(prefix string) bool { return strings.HasPrefix(state, prefix) }
		switch {
		case strings.HasPrefix(parent(stack), internal):
		case strings.Contains(stack, inWait):
			waiting--
		case strings.Contains(stack, "\n"+internal): // it is in a call, and the library may wake it
			outlook.Active = true
		case slices.ContainsFunc(onChannel, is):
			outlook.Selecting = true
		case !slices.ContainsFunc(onLock, is):
			outlook.Active = true
		}
	}
	outlook.Active = outlook.Active || waiting != 0
	return outlook
}

// parent returns the function that started a goroutine, or that a WaitGroup was given for it.
func parent(stack string) string {
	for _, line := range slices.Backward(strings.Split(strings.TrimSpace(stack), "\n")) {
		if line = strings.TrimPrefix(line, "created by "); !strings.HasPrefix(line, "\t") && !strings.HasPrefix(line, "sync.") {
			return line
		}
	}
	return ""
}
