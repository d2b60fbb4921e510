package pmi

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/base/shm"
)

// remote is the client of a rank that mpirun started.
type remote struct {
	job  Job
	rank uint32
	conn shm.Conn

	onSnapshot atomic.Pointer[func(string) string]

	mu       sync.Mutex // guards the fields below
	out      *json.Encoder
	waiting  map[int]chan reply // by the ID of the call
	lastID   int
	finished bool // the last request was to finalize
	losses   lossLog
}

func dial(name, rankText string, session bool) (*remote, error) {
	rank, err := strconv.Atoi(rankText)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", EnvRank, err)
	}
	conn, err := shm.Dial(name)
	if err != nil {
		return nil, err
	}
	c := &remote{rank: uint32(rank), conn: conn, out: json.NewEncoder(conn), waiting: map[int]chan reply{}}
	go c.listen()
	r, err := c.ask(call{Op: "join", Version: protocol, Format: format(), Rank: rank, Session: session})
	if err != nil {
		return nil, err
	}
	c.job = *r.Job
	c.job.Launcher = conn.PID
	return c, nil
}

// listen hands replies to their callers, and ends the process if mpirun goes away.
func (c *remote) listen() {
	defer c.conn.Close()
	in := json.NewDecoder(c.conn)
	for {
		var r reply
		err := in.Decode(&r)
		if err == nil && r.ID == 0 && r.Value != "" {
			go c.sendSnapshot(r.Value)
			continue
		}
		if err == nil && r.Lost != nil {
			c.noteLoss(*r.Lost)
			continue
		}
		c.mu.Lock()
		caller, finished := c.waiting[r.ID], c.finished && len(c.waiting) == 0
		delete(c.waiting, r.ID)
		c.mu.Unlock()
		if err != nil && finished { // a later request fails to be written
			return
		}
		if err != nil || caller == nil {
			die(int(c.rank), 1, "lost contact with mpirun")
		}
		caller <- r
		if r.ID == 1 && r.Error != "" { // mpirun has refused the join
			return
		}
	}
}

func (c *remote) ask(request call) (reply, error) {
	answer := make(chan reply, 1)
	c.mu.Lock()
	c.lastID++
	request.ID = c.lastID
	c.waiting[request.ID] = answer
	c.finished = request.Op == "finalize" || c.finished && request.Op == "report"
	err := c.out.Encode(request)
	c.mu.Unlock()
	if err != nil {
		return reply{}, fmt.Errorf("writing to mpirun: %w", err)
	}
	r := <-answer
	if r.Error != "" {
		return r, errors.New(r.Error)
	}
	return r, nil
}

func (c *remote) tell(request call) error {
	_, err := c.ask(request)
	return err
}

func (c *remote) Job() Job                    { return c.job }
func (c *remote) Self() Proc                  { return Proc{c.job.ID, c.rank} }
func (c *remote) Size() int                   { return c.job.Size }
func (c *remote) Put(key, value string) error { return c.tell(call{Op: "put", Key: key, Value: value}) }
func (c *remote) Fence() error                { return c.tell(call{Op: "fence"}) }

func (c *remote) Get(peer Proc, key string) (string, error) {
	r, err := c.ask(call{Op: "get", Rank: int(peer.Rank), Key: key})
	return r.Value, err
}

func (c *remote) Finalize() error { return c.tell(call{Op: "finalize"}) }
func (c *remote) Resume() error   { return c.tell(call{Op: "resume"}) }

func (c *remote) Abort(status int, reason string) {
	if c.tell(call{Op: "abort", Status: status, Value: reason[:min(len(reason), maxCall/8)]}) != nil {
		die(int(c.rank), status, reason)
	}
	os.Exit(status)
}
