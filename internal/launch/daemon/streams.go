package daemon

import (
	"bytes"
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// promptDelay is how long the start of a line waits for its end, where it may be a prompt or a progress bar.
	promptDelay = 100 * time.Millisecond
	// maxLine is the longest line that is sure to come out in one piece.
	maxLine = 1 << 20
)

// streams returns the three standard descriptors of a rank. The caller closes them, also after an error.
func (j *job) streams(rank int, h *holder) ([]uintptr, error) {
	fd, err := j.stdin(rank)
	if err != nil {
		return nil, err
	}
	files, pipe := []uintptr{uintptr(fd)}, j.output.pipe
	if h != nil {
		pipe = h.pipe
	}
	for stream := 1; stream <= 2; stream++ {
		if stream == 1 || !j.MergeStderr {
			fd, err = pipe(Output{Rank: rank, Stream: stream}, rank == j.Prompter || j.Prompter == AllRanks)
			if err != nil {
				return files, err
			}
		}
		files = append(files, uintptr(fd))
	}
	return files, nil
}

func (j *job) stdin(rank int) (int, error) {
	if rank != j.Reader && j.Reader != AllRanks {
		return unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	}
	if j.Direct {
		return unix.FcntlInt(0, unix.F_DUPFD_CLOEXEC, 0)
	}
	read, write, err := pipe()
	if err == nil {
		pieces := newQueue[[]byte]()
		j.inputs = append(j.inputs, pieces)
		go j.feed(os.NewFile(uintptr(write), "a rank's input"), pieces)
	}
	return read, err
}

// feed gives a rank its input. mpirun keeps pace with the fastest reader, so a slower one holds nobody up.
func (j *job) feed(to *os.File, pieces *queue[[]byte]) {
	defer to.Close()
	var closed error // once the rank has closed its end, its pieces are dropped
	for count := 0; ; {
		<-pieces.ready
		for _, piece := range pieces.take() {
			if len(piece) == 0 {
				return
			}
			if closed == nil {
				_, closed = to.Write(piece)
			}
			count++
			if closed == nil {
				j.report(InputAck{count})
			}
		}
	}
}

// output forwards what ranks write, in whole lines.
type output struct {
	send     func(body any)
	window   chan struct{} // holds a token for each piece that mpirun has yet to write
	copying  sync.WaitGroup
	pipes    []*os.File
	draining atomic.Bool
	overdue  atomic.Bool // it has been draining for its limit
	stopped  atomic.Bool // the job is being stopped
	late     lateOutput
	wanted   context.Context // ends when mpirun is out of reach
	discard  context.CancelFunc
}

// pipe returns a descriptor for a rank to write to.
func (o *output) pipe(to Output, prompts bool) (int, error) {
	read, write, err := pipe()
	if err != nil {
		return -1, err
	}
	return write, o.adopt(read, to, prompts)
}

// adopt forwards what comes out of a pipe.
func (o *output) adopt(read int, to Output, prompts bool) error {
	if err := unix.SetNonblock(read, true); err != nil {
		return os.NewSyscallError("fcntl", err)
	}
	from := os.NewFile(uintptr(read), "a rank's output")
	o.pipes = append(o.pipes, from)
	o.copying.Go(func() { o.forward(from, to, prompts) })
	return nil
}

// forward sends what a rank writes to a pipe, until the pipe ends. An unfinished line is sent after
// promptDelay if prompts is set, or if it redraws itself as a progress bar does.
func (o *output) forward(from *os.File, to Output, prompts bool) {
	defer from.Close()
	held := make([]byte, 0, 1<<10)
	redraws := false       // the present line has had a carriage return or a backspace
	var deadline time.Time // for sending what is held, if it is not to wait for its end
	var pace pacer
	owed := -1 // what is yet to be read of that which the pipe held when the drain became overdue
	for {
		if len(held) > 0 && (prompts || redraws) && deadline.IsZero() {
			deadline = time.Now().Add(promptDelay)
		}
		// Setting a deadline fails only on a closed file, which the read then reports.
		_ = from.SetReadDeadline(deadline)
		draining := o.draining.Load()
		if draining {
			_ = from.SetReadDeadline(time.Now().Add(time.Second))
		}
		n, err := from.Read(held[len(held):cap(held)])
		held = held[:len(held)+n]
		full := len(held) == cap(held)
		end := 0
		if bytes.IndexByte(held[len(held)-n:], '\n') >= 0 { // what was held before has none
			end, redraws = bytes.LastIndexByte(held, '\n')+1, false
		}
		redraws = redraws || bytes.ContainsAny(held[max(end, len(held)-n):], "\r\b")
		stillOpen := errors.Is(err, os.ErrDeadlineExceeded)
		if owed >= 0 {
			owed = max(owed-n, 0)
		} else if o.overdue.Load() {
			owed, _ = inspect(from)
		}
		leave := false
		if owed == 0 || draining && stillOpen {
			unread, hasWriter := inspect(from)
			leave = hasWriter && (owed == 0 || unread == 0)
		}
		if err != nil || leave || end == 0 && len(held) >= maxLine {
			end = len(held)
		}
		if end > 0 || err != nil {
			deadline = time.Time{}
		}
		o.write(to, held[:end])
		held = held[:copy(held, held[end:])]
		if leave {
			o.write(Output{Rank: to.Rank, Stream: 2, Notice: true}, []byte(o.late.take(from, to.Rank)))
			return
		}
		if err != nil && !stillOpen {
			return
		}
		if full && (cap(held) < 64<<10 || len(held) == cap(held)) {
			held = slices.Grow(held, 2*cap(held)-len(held))
		}
		pace.afterRead(n, full)
	}
}

// pacer lets a steady trickle of lines gather in the pipe. Forwarding each by itself would take turns
// on cores that the ranks need, and every rank waits for the one that was interrupted.
type pacer struct {
	last  time.Time
	reads int // in a row, each short and soon after the one before
}

func (p *pacer) afterRead(n int, full bool) {
	const pause, steady, short = 10 * time.Millisecond, 200, 16 << 10
	p.reads++
	if n >= short || time.Since(p.last) > pause {
		p.reads = 0
	}
	if p.reads > steady && !full {
		time.Sleep(pause)
	}
	p.last = time.Now()
}

// inspect returns how many bytes a pipe holds, and whether it has a writer left. A read that starts after its deadline does not look.
func inspect(pipe *os.File) (unread int, hasWriter bool) {
	state := []unix.PollFd{{}}
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // it is open, so none of these fails
			state[0].Fd = int32(fd)
			unread, _ = unix.IoctlGetInt(int(fd), unix.TIOCINQ)
			_, _ = unix.Poll(state, 0)
		})
	}
	return unread, state[0].Revents&unix.POLLHUP == 0
}

func (o *output) write(to Output, text []byte) {
	if len(text) == 0 {
		return
	}
	select {
	case o.window <- struct{}{}:
		to.Data = slices.Clone(text)
		o.send(to)
	case <-o.wanted.Done():
	}
}

// A drain waits for drainLimit at most, or in a job that is being stopped for stoppedLimit, in which killed processes end.
const (
	drainLimit   = time.Minute
	stoppedLimit = time.Second
)

// stop shortens the drain, whether or not that has begun.
func (o *output) stop() {
	o.stopped.Store(true)
	if o.draining.Load() {
		time.AfterFunc(stoppedLimit, func() { o.overdue.Store(true) })
	}
}

// drain forwards the rest. A process that a rank left behind may hold a pipe open. Such a pipe
// becomes lateOutput's once it has been silent for a second, or once limit has passed.
func (o *output) drain(limit time.Duration) {
	o.draining.Store(true)
	if o.stopped.Load() {
		limit = stoppedLimit
	}
	defer time.AfterFunc(limit, func() { o.overdue.Store(true) }).Stop()
	for _, pipe := range o.pipes {
		_ = pipe.SetReadDeadline(time.Now().Add(promptDelay)) // this wakes a read with no deadline; the pipe may be closed
	}
	o.copying.Wait()
}
