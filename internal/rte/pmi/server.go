package pmi

import (
	"bufio"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/covey-mpi/covey/internal/base/shm"
	"github.com/covey-mpi/covey/internal/base/version"
)

// The wire protocol is one JSON object per request and per reply, over a local socket. A
// reply carries its request's ID, because a Get may overtake a Fence. A survey is a reply to no request.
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
	}
)

// protocol names the formats that a launcher and its ranks share. Programs carry their own copy
// of Covey, so it changes only when those formats do, not with each release.
const protocol = "covey-pmi-3"

// maxCall bounds a request, of which an abort with its backtrace is the longest.
const maxCall = 1 << 20

// Server serves a board to the processes of a job.
type Server struct {
	// Name is the value of EnvServer that leads a rank here.
	Name string

	board    *Board
	listener shm.Listener
	onJoin   func(rank int, format string, session bool)

	surveyors sync.Map // by rank, the function that sends it a question
}

// Serve starts serving board. It calls onJoin when a rank starts MPI, with the way that it lays
// out data, and again if one that started for a session comes to require all. It calls onError if it can accept no more ranks.
func Serve(board *Board, onJoin func(rank int, format string, session bool), onError func(error)) (*Server, error) {
	s := &Server{Name: "pmi/" + rand.Text(), board: board, onJoin: onJoin}
	var err error
	if s.listener, err = shm.Listen(s.Name); err != nil {
		return nil, err
	}
	go func() {
		for {
			conn, err := s.listener.Next()
			if err != nil {
				if !errors.Is(err, net.ErrClosed) {
					onError(err)
				}
				return
			}
			go s.serve(conn)
		}
	}()
	return s, nil
}

// Close stops accepting ranks.
func (s *Server) Close() { s.listener.Close() }

func (s *Server) serve(conn shm.Conn) {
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
	rank, err := s.join(hello)
	if err != nil {
		answer(hello, reply{}, err)
		return
	}
	answer(hello, reply{Job: &s.board.job}, nil)
	s.surveyors.Store(hello.Rank, func(question string) { answer(call{}, reply{Value: question}, nil) })
	for {
		var c call
		if !next(&c) {
			return
		}
		go func() { // a fence or a get may wait for other hosts
			if value, err := s.perform(rank, c); c.ID != 0 {
				answer(c, reply{Value: value}, err)
			}
		}()
	}
}

func (s *Server) join(hello call) (Client, error) {
	if hello.Version != protocol {
		return nil, fmt.Errorf("the program speaks %q and mpirun, of Covey %s, speaks %q", hello.Version, version.Number, protocol)
	}
	rank, err := s.board.Join(hello.Rank)
	if err == nil {
		s.onJoin(hello.Rank, hello.Format, hello.Session)
	}
	return rank, err
}

func (s *Server) perform(rank Client, c call) (string, error) {
	switch c.Op {
	case "put":
		return "", rank.Put(c.Key, c.Value)
	case "get":
		return rank.Get(Proc{rank.Job().ID, uint32(c.Rank)}, c.Key)
	case "fence":
		return "", rank.Fence()
	case "finalize":
		return "", rank.Finalize()
	case "resume":
		return "", rank.Resume()
	case "idle":
		return "", rank.(*member).enter(Idle)
	case "require":
		s.onJoin(c.Rank, c.Format, false)
		return "", nil
	case "report":
		return "", rank.(Reporter).Report(c.Key, c.Value)
	case "command":
		return rank.(*member).command(c.Value)
	case "abort":
		rank.Abort(c.Status, c.Value)
		return "", nil
	}
	return "", fmt.Errorf("unknown request %q", c.Op)
}
