package daemon

import (
	"errors"

	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// relay joins the host's store to the rest of the job. Its methods run on the goroutines of the
// pmi server, and hand the daemon's goroutine whatever touches the job's state.
type relay struct {
	*job
	round    int // that of its store, which may outlive it
	released chan struct{}
}

func (r relay) Fence() {
	r.report(Arrived{r.round})
	<-r.released
}

func (r relay) SetFinalized(all bool) { r.report(Finalized{r.round, all}) }

func (r relay) Get(peer pmi.Proc, key string) string {
	value := make(chan string, 1)
	r.Do(func() {
		r.lastID++
		r.gets[r.lastID] = pendingGet{getRequest{r.lastID, peer, key}, value}
		r.route(Message{From: r.self, To: r.Job.HostOf(int(peer.Rank)), Body: getRequest{r.lastID, peer, key}})
	})
	return <-value
}

// pendingGet is a request that has had no reply.
type pendingGet struct {
	getRequest
	value chan<- string
}

// answerGet takes a reply, unless the loss of the peer has ended that wait.
func (j *job) answerGet(reply getReply) {
	if get, waits := j.gets[reply.ID]; waits {
		get.value <- reply.Value
		delete(j.gets, reply.ID)
	}
}

// afterExit answers for a host whose daemon has left.
func (q getRequest) afterExit() getReply {
	if q.Key == pmi.StartKey {
		return getReply{q.ID, pmi.Exited}
	}
	return getReply{q.ID, ""}
}

func (r relay) Command(data []byte) ([]byte, error) {
	done := make(chan CommandResult, 1)
	r.Do(func() {
		r.lastID++
		r.commands[r.lastID] = done
		r.route(Message{From: r.self, To: Head, Body: Command{r.lastID, data}})
	})
	result := <-done
	if result.Reason != "" {
		return nil, errors.New(result.Reason)
	}
	return result.Value, nil
}
