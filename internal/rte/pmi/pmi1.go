package pmi

import (
	"bufio"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

// pmi1 speaks the PMI-1 wire protocol, which Hydra and srun --mpi=pmi2 serve on an inherited
// socket: a line of NAME=VALUE words each way.
type pmi1 struct {
	conn       io.ReadWriteCloser
	rank, size int
	space      string // the job's key-value space
	joined     atomic.Bool

	asking           sync.Mutex // held from a request to its reply, except for a barrier
	replies, barrier chan map[string]string
}

// pieceSize keeps a value, and the line that carries it, under the 1024 bytes that servers allow.
const pieceSize = 600

// A value travels in base64, since servers split lines at blanks and semicolons, and in pieces,
// each marked with whether it is the last.
const morePieces, lastPiece = "m", "l"

func openPMI1(getenv func(string) string) (service, error) {
	fd, err1 := strconv.Atoi(getenv("PMI_FD"))
	rank, err2 := strconv.Atoi(getenv("PMI_RANK"))
	size, err3 := strconv.Atoi(getenv("PMI_SIZE"))
	if errors.Join(err1, err2, err3) != nil || fd < 0 || rank < 0 || rank >= size {
		return nil, errors.New("PMI_FD, PMI_RANK and PMI_SIZE do not describe a rank")
	}
	// Where a wrapper has closed the socket, the number may be that of some other file.
	if link, _ := os.Readlink(fmt.Sprintf("/proc/self/fd/%d", fd)); !strings.HasPrefix(link, "socket:") {
		return nil, fmt.Errorf("PMI_FD=%d is not an open socket; a wrapper may have closed it", fd)
	}
	file := os.NewFile(uintptr(fd), "PMI_FD")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	p := newPMI1(conn, rank, size)
	return p, p.greet()
}

func newPMI1(conn io.ReadWriteCloser, rank, size int) *pmi1 {
	p := &pmi1{conn: conn, rank: rank, size: size, replies: make(chan map[string]string, 1), barrier: make(chan map[string]string, 1)}
	go p.listen()
	return p
}

func (p *pmi1) greet() error {
	reply, err := p.ask("response_to_init", "cmd=init pmi_version=1 pmi_subversion=1")
	if err == nil {
		reply, err = p.ask("my_kvsname", "cmd=get_my_kvsname")
	}
	p.space = reply["kvsname"]
	p.joined.Store(err == nil)
	return err
}

// listen hands replies to their callers, and ends the process if the launcher goes away.
func (p *pmi1) listen() {
	defer close(p.replies)
	defer close(p.barrier)
	for lines := bufio.NewScanner(p.conn); lines.Scan(); {
		reply := map[string]string{}
		for word := range strings.FieldsSeq(lines.Text()) {
			name, value, _ := strings.Cut(word, "=")
			reply[name] = value
		}
		if reply["cmd"] == "barrier_out" {
			p.barrier <- reply
		} else {
			p.replies <- reply
		}
	}
	if p.joined.Load() {
		die(p.rank, 1, "lost contact with its launcher")
	}
}

var errRefused = errors.New("the launcher refused a request")

func (p *pmi1) exchange(replies chan map[string]string, want, request string) (map[string]string, error) {
	if _, err := io.WriteString(p.conn, request+"\n"); err != nil {
		return nil, fmt.Errorf("writing to the launcher: %w", err)
	}
	reply, open := <-replies
	switch {
	case !open:
		return nil, errors.New("the launcher hung up")
	case reply["cmd"] != want:
		return nil, fmt.Errorf("the launcher sent %.40q where PMI-1 has %s", reply["cmd"], want)
	case reply["rc"] != "" && reply["rc"] != "0":
		return nil, fmt.Errorf("%w: %s rc=%s %s", errRefused, want, reply["rc"], reply["msg"])
	}
	return reply, nil
}

func (p *pmi1) ask(want, format string, args ...any) (map[string]string, error) {
	p.asking.Lock()
	defer p.asking.Unlock()
	return p.exchange(p.replies, want, fmt.Sprintf(format, args...))
}

func (p *pmi1) Place() (rank, size int) { return p.rank, p.size }

func (p *pmi1) Name() string { return p.space }

func (p *pmi1) Put(key, value string) error {
	for i, mark := 0, morePieces; mark == morePieces; i++ {
		n := min(len(value), pieceSize)
		if n == len(value) {
			mark = lastPiece
		}
		piece := mark + base64.RawURLEncoding.EncodeToString([]byte(value[:n]))
		if _, err := p.ask("put_result", "cmd=put kvsname=%s key=covey-%d-%s-%d value=%s", p.space, p.rank, key, i, piece); err != nil {
			return err
		}
		value = value[n:]
	}
	return nil
}

func (p *pmi1) Get(rank int, key string) (string, error) {
	var value []byte
	for i := 0; ; i++ {
		reply, err := p.ask("get_result", "cmd=get kvsname=%s key=covey-%d-%s-%d", p.space, rank, key, i)
		if errors.Is(err, errRefused) && i == 0 {
			return "", nil
		}
		if err != nil {
			return "", err
		}
		piece, more := strings.CutPrefix(reply["value"], morePieces)
		if !more {
			piece = strings.TrimPrefix(piece, lastPiece)
		}
		value, err = base64.RawURLEncoding.AppendDecode(value, []byte(piece))
		if err != nil || !more {
			return string(value), err
		}
	}
}

func (p *pmi1) Fence() error {
	_, err := p.exchange(p.barrier, "barrier_out", "cmd=barrier_in")
	return err
}

func (p *pmi1) Finalize() error {
	defer p.conn.Close()
	p.joined.Store(false)
	_, err := p.ask("finalize_ack", "cmd=finalize")
	return err
}

func (p *pmi1) Abort(status int) {
	p.joined.Store(false)
	fmt.Fprintf(p.conn, "cmd=abort exitcode=%d\n", status)
}
