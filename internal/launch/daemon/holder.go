package daemon

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/descriptor"
	"github.com/covey-mpi/covey/internal/base/shm"
)

// A rank takes five of its daemon's descriptors: two for its output, two for its kill pipe and one
// for its PMI connection. Where the limit on descriptors does not allow that, the daemon hands them to
// holders, which are processes with limits of their own (hold.go). A holder passes on what they carry over one link.
const (
	descriptorsPerRank = 5
	// A process needs some descriptors for itself, and for each child or holder.
	ownDescriptors, descriptorsPerChild = 32, 4
)

// What a daemon and a holder tell each other, beside Output and OutputAck.
type (
	// adopt follows a descriptor on the holder's socket: a rank's output, or with an ID a PMI connection.
	adopt struct {
		ID      int
		To      Output
		Prompts bool
	}
	// adoptGroup asks for a kill pipe.
	adoptGroup struct{ PID int }
	// streamData is a piece of a PMI connection, or with no data its end.
	streamData struct {
		ID   int
		Data []byte
	}
	drainOutput struct{}
	// cutDrain says that the job is being stopped, so that a drain waits for no process that goes on writing.
	cutDrain      struct{}
	outputDrained struct{}
	// detachGroups lets the process groups outlive the holder, which then exits.
	detachGroups struct{}
)

// holder is the daemon's end of one.
type holder struct {
	*link
	socket shm.Conn

	adopting sync.Mutex // keeps descriptors in the order of their messages

	mu      sync.Mutex             // guards the fields below
	streams map[int]*io.PipeWriter // by ID, where each PMI connection's bytes go
	lastID  int
}

// startHolders starts as many as the ranks need, which is usually none.
func (j *job) startHolders() error {
	room := descriptor.Limit() - ownDescriptors
	needed := len(j.ranks)*descriptorsPerRank + (len(j.children)+len(j.Starters))*descriptorsPerChild
	if j.Job.FaultTolerant { // the PMI server watches each rank with one more
		needed += len(j.ranks)
	}
	if needed <= room {
		return nil
	}
	each := max(room/descriptorsPerRank, 1)
	for range (len(j.ranks) + each - 1) / each {
		h, err := startHolder(&j.output)
		if err != nil {
			return descriptor.Explain(err)
		}
		j.holders = append(j.holders, h)
	}
	j.server.Divert(func(conn shm.Conn) (io.ReadWriteCloser, error) {
		return slices.MinFunc(j.holders, func(a, b *holder) int { return a.streamCount() - b.streamCount() }).holdStream(conn)
	})
	return nil
}

// holderOf returns the holder for a rank's place on its host, or nil.
func (j *job) holderOf(local int) *holder {
	if j.holders == nil {
		return nil
	}
	return j.holders[local%len(j.holders)]
}

func unixConn(file *os.File) (shm.Conn, error) {
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return shm.Conn{}, err
	}
	return shm.Conn{UnixConn: conn.(*net.UnixConn)}, nil
}

func startHolder(o *output) (*holder, error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	command, theirs := thisProgram(HoldFlag), os.NewFile(uintptr(ends[1]), "a holder's socket")
	defer theirs.Close()
	command.ExtraFiles, command.SysProcAttr = []*os.File{theirs}, &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	socket, err1 := unixConn(os.NewFile(uintptr(ends[0]), "a holder's socket"))
	stdin, err2 := command.StdinPipe()
	stdout, err3 := command.StdoutPipe()
	if err := errors.Join(err1, err2, err3); err != nil {
		return nil, err
	}
	if err := command.Start(); err != nil {
		return nil, err
	}
	h := &holder{link: newLink(stdout, stdin), socket: socket, streams: map[int]*io.PipeWriter{}}
	pieces := make(chan any, Window+1) // it never fills, so a slow reader of output holds up no PMI call
	go h.follow(pieces)
	o.copying.Go(func() {
		for body := range pieces {
			piece, more := body.(Output)
			if !more {
				return
			}
			o.write(piece, piece.Data)
			h.send(OutputAck{})
		}
	})
	return h, nil
}

func (h *holder) send(body any) { h.outbox.put(Message{Body: body}) }

// follow reads the link to its end. A holder that dies takes its ranks along, which the daemon then reports.
func (h *holder) follow(pieces chan<- any) {
	defer close(pieces)
	h.read(h.link, func(m Message) {
		piece, isStream := m.Body.(streamData)
		if !isStream {
			pieces <- m.Body
			return
		}
		h.mu.Lock()
		to := h.streams[piece.ID]
		h.mu.Unlock()
		if to != nil && piece.Data == nil {
			to.Close()
		} else if to != nil {
			_, _ = to.Write(piece.Data) // the server may have hung up
		}
	})
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, to := range h.streams {
		to.Close()
	}
}

// hand gives the holder a copy of a descriptor.
func (h *holder) hand(fd int, what adopt) error {
	h.adopting.Lock()
	defer h.adopting.Unlock()
	err := h.socket.SendDescriptors([]byte{0}, fd)
	for errors.Is(err, unix.ETOOMANYREFS) { // the kernel limits how many a user has in flight
		time.Sleep(time.Millisecond)
		err = h.socket.SendDescriptors([]byte{0}, fd)
	}
	if err != nil {
		return fmt.Errorf("handing a descriptor to another process: %w", err)
	}
	h.send(what)
	return nil
}

// pipe is output.pipe for a rank of this holder's.
func (h *holder) pipe(to Output, prompts bool) (int, error) {
	read, write, err := pipe()
	if err != nil {
		return -1, err
	}
	defer unix.Close(read)
	if err := h.hand(read, adopt{To: to, Prompts: prompts}); err != nil {
		unix.Close(write)
		return -1, err
	}
	return write, nil
}

func (h *holder) streamCount() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.streams)
}

// holdStream closes a connection, and returns one that goes through the holder.
func (h *holder) holdStream(conn shm.Conn) (io.ReadWriteCloser, error) {
	defer conn.Close()
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	from, to := io.Pipe()
	h.mu.Lock()
	h.lastID++
	s := heldStream{from, h, h.lastID}
	h.streams[s.id] = to
	h.mu.Unlock()
	failed := raw.Control(func(fd uintptr) { err = h.hand(int(fd), adopt{ID: s.id}) })
	return s, errors.Join(err, failed)
}

type heldStream struct {
	*io.PipeReader
	holder *holder
	id     int
}

func (s heldStream) Write(data []byte) (int, error) {
	s.holder.send(streamData{s.id, slices.Clone(data)})
	return len(data), nil
}

func (s heldStream) Close() error {
	s.holder.mu.Lock()
	defer s.holder.mu.Unlock()
	delete(s.holder.streams, s.id)
	s.holder.send(streamData{ID: s.id})
	return s.PipeReader.Close()
}

// close ends the holder, and with it what the ranks left running unless that is to be detached.
func (h *holder) close(detach bool) {
	if detach {
		h.send(detachGroups{})
		<-h.alive.Done()
	}
	h.end(errFinished)
}
