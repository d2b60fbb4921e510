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
	r.Do(func() { r.arrive(r.round) })
	<-r.released
}

func (r relay) SetFinalized(all bool) { r.Do(func() { r.setFinalized(r.round, all) }) }

func (r relay) Get(peer pmi.Proc, key string) string {
	value := make(chan string, 1)
	r.Do(func() {
		r.fetch(query{r.Job.HostOf(int(peer.Rank)), peer.Rank, key}, func(values hostValues) { value <- values[peer.Rank] })
	})
	return <-value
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
