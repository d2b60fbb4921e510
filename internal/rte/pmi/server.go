package pmi

import (
	"bufio"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/base/shm"
	"github.com/covey-mpi/covey/internal/base/version"
)

// The wire protocol is one JSON object per request and per reply, over a local socket. A
// reply carries its request's ID, because a Get may overtake a Fence. A request for a snapshot travels as a reply with no ID.
type (
	call struct {
		ID      int
		Op      string
		Version string `json:",omitempty"`
		Format  string `json:",omitempty"`
		Rank    int    `json:",omitempty"`
		Status  int    `json:",omitempty"`
		Session bool   `json:",omitempty"` // in a join: the rank needs no other to start MPI
		Key     string `json:",omitempty"`
		Value   string `json:",omitempty"`
	}
	reply struct {
		ID    int
		Error string `json:",omitempty"`
		Value string `json:",omitempty"`
		Job   *Job   `json:",omitempty"`
		Lost  *Proc  `json:",omitempty"` // in a reply with no ID
	}
)

func (c *call) dialect() string { return c.Version + ", " + c.Format }

// protocol names the formats that ranks share with each other and with their launcher. Programs carry their own
// copy of Covey, so it changes only when those formats do, not with each release.
const protocol = "covey-pmi-4"

// served lists the protocols that a Server accepts. Between a rank and mpirun, each only adds requests and
// fields to the one before. That includes snapshots, findings, commands and traces.
var served = []string{"covey-pmi-3", protocol}

// maxCall bounds a request, of which an abort with its backtrace is the longest.
const maxCall = 1 << 20

// Server serves a store to the processes of a job.
type Server struct {
	// Name is the value of EnvServer that leads a rank here.
	Name string

	store    *Store // that of each rank's first process
	listener shm.Listener
	onJoin   func(rank int, dialect string, session bool)

	divert atomic.Pointer[func(shm.Conn) (io.ReadWriteCloser, error)]

	joined    sync.Map // by rank, the function that sends it a request for a snapshot
	processes sync.Map // by rank, the latest process to start MPI
	connected sync.Map // by rank, the id of that process while it is connected; only in a FaultTolerant job
}

// process is one that has started MPI.
type process struct {
	pid   int
	store *Store
}

// Serve starts serving store. It calls onJoin when a rank starts MPI, with its
// Dialect, and again if one that started for a session comes to require all. It calls onError if it can accept no more ranks.
func Serve(store *Store, onJoin func(rank int, dialect string, session bool), onError func(error)) (*Server, error) {
	s := &Server{Name: "pmi/" + rand.Text(), store: store, onJoin: onJoin}
	var err error
	s.listener, err = shm.Listen(s.Name)
	if err != nil {
		return nil, err
	}
	go func() {
		for {
			conn, err := s.listener.Next()
			var stream io.ReadWriteCloser = conn
			if divert := s.divert.Load(); divert != nil && err == nil {
				stream, err = (*divert)(conn)
			}
			if err != nil {
				if !errors.Is(err, net.ErrClosed) {
					onError(err)
				}
				return
			}
			go s.serve(stream, conn.PID)
		}
	}()
	return s, nil
}

// Close stops accepting ranks.
func (s *Server) Close() { s.listener.Close() }

// Divert has the server exchange each new connection for the stream that f returns.
func (s *Server) Divert(f func(shm.Conn) (io.ReadWriteCloser, error)) { s.divert.Store(&f) }

func (s *Server) serve(conn io.ReadWriteCloser, pid int) {
	defer conn.Close()
	in, out := bufio.NewScanner(conn), json.NewEncoder(conn)
	in.Buffer(make([]byte, 512), maxCall)
	next := func(c *call) bool { return in.Scan() && json.Unmarshal(in.Bytes(), c) == nil }
	var writing sync.Mutex
	answer := func(c call, r reply, err error) {
		r.ID = c.ID
		if err != nil {
			r.Error = err.Error()
		}
		writing.Lock()
		defer writing.Unlock()
		_ = out.Encode(r) // the launcher learns of a dead rank from its exit
	}

	var hello call
	if !next(&hello) {
		return
	}
	rank, err := s.join(hello, pid)
	if err != nil {
		answer(hello, reply{}, err)
		return
	}
	answer(hello, reply{Job: &rank.job}, nil)
	s.joined.Store(hello.Rank, func(request string) { answer(call{}, reply{Value: request}, nil) })
	if rank.job.FaultTolerant {
		defer s.serveLosses(rank, pid, func(lost Proc) { answer(call{}, reply{Lost: &lost}, nil) })()
		if socket, ok := conn.(interface{ CloseRead() error }); ok { // one that is diverted has no descriptor to spare
			defer watchDeath(pid, func() { _ = socket.CloseRead() })() // what the rank has sent is still read
		}
	}
	for {
		var c call
		if !next(&c) {
			return
		}
		go func() { // a fence or a get may wait for other hosts
			r, err := s.perform(rank, c)
			if c.ID != 0 {
				answer(c, r, err)
			}
		}()
	}
}

func (s *Server) join(hello call, pid int) (*member, error) {
	if !slices.Contains(served, hello.Version) {
		return nil, fmt.Errorf("the program speaks %q and mpirun, of Covey %s, speaks %q; build the program with that version", hello.Version, version.Number, protocol)
	}
	store, err := s.storeFor(hello.Rank, pid)
	if err != nil {
		return nil, err
	}
	rank, err := store.join(hello.Rank)
	if err == nil {
		s.processes.Store(hello.Rank, process{pid, store})
		s.onJoin(hello.Rank, hello.dialect(), hello.Session)
	}
	return rank, err
}

// storeFor returns the store that a new process of a rank is to join. That is the next one if the rank's
// last process has ended, as when a script runs MPI programs in turn.
func (s *Server) storeFor(rank, pid int) (*Store, error) {
	value, _ := s.processes.Load(rank)
	last, again := value.(process)
	if !again {
		return s.store, nil
	}
	store := last.store
	if store.Next == nil || !hasExited(last.pid) || !s.processes.CompareAndSwap(rank, last, process{pid, store}) {
		return store, nil // which refuses it
	}
	s.joined.Delete(rank)
	switch store.Stage(rank) {
	case Joined:
		const reason = "started another MPI program after one that ended without MPI_Finalize"
		store.onAbort(rank, 1, reason)
		return nil, fmt.Errorf("rank %d %s", rank, reason)
	case Idle:
		store.NoteExit(rank)
	}
	return store.Next(rank), nil
}

func (s *Server) perform(rank *member, c call) (r reply, err error) {
	switch c.Op {
	case "put":
		err = rank.Put(c.Key, c.Value)
	case "get":
		r.Value, err = rank.Get(Proc{rank.job.ID, uint32(c.Rank)}, c.Key)
	case "fence":
		err = rank.Fence()
	case "finalize":
		err = rank.Finalize()
	case "resume":
		err = rank.Resume()
	case "idle":
		err = rank.enter(Idle)
	case "require":
		s.onJoin(c.Rank, c.dialect(), false)
	case "report":
		if rank.OnReport != nil {
			rank.OnReport(int(rank.rank), c.Key, c.Value)
		}
	case "errand":
		r.Value, err = rank.command(c.Value)
	case "abort":
		rank.Abort(c.Status, c.Value)
	default:
		err = fmt.Errorf("unknown request %q", c.Op)
	}
	return r, err
}

// command takes and returns base64, since neither a command nor its result need be UTF-8.
func (m *member) command(text string) (string, error) {
	command, err := base64.StdEncoding.DecodeString(text)
	if err != nil || m.relay == nil {
		return "", errors.New("the launcher cannot run that command")
	}
	result, err := m.relay.Command(command)
	return base64.StdEncoding.EncodeToString(result), err
}
