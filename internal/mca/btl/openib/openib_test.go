//go:build verbs && cgo

package openib

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/btl/btltest"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/test/testenv"
)

// needsDevice keeps the tests off any real network.
func needsDevice(t *testing.T) {
	if os.Getenv("COVEY_TEST_RDMA") == "" {
		t.Skip("TestRDMA in libmpi/test runs this in a guest that has an RDMA device")
	}
}

func eachManager(t *testing.T, f func(t *testing.T, include string)) {
	needsDevice(t)
	for _, c := range cpcs {
		t.Run(c.name, func(t *testing.T) { f(t, "btl_openib_cpc_include="+c.name) })
	}
}

// Three senders have more credit than there come to be buffers, and long transfers take several requests.
func TestConformance(t *testing.T) {
	eachManager(t, func(t *testing.T, include string) {
		btltest.Run(t, Component, include, "btl_openib_if_include=rxe0", "btl_openib_max_send_size=2k", "btl_openib_receive_buffers=45",
			"btl_openib_max_rdma_size=64k", "btl_openib_ib_timeout=16", "btl_openib_connect_timeout=20")
	})
}

// rank records what its transport reports.
type rank struct {
	btl.NoDirect
	*module
	log      bytes.Buffer
	arrivals int
	failure  error
}

func (r *rank) Deliver(pmi.Proc, btl.Header, []byte)   { r.arrivals++ }
func (*rank) Landing(pmi.Proc, btl.Header, int) []byte { return nil }
func (r *rank) Failed(_ pmi.Proc, err error)           { r.failure = err }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func envOf(job pmi.Job, rank int) btl.Env {
	return btl.Env{Self: pmi.Proc{Job: job.ID, Rank: uint32(rank)}, Job: job}
}

// start opens the transport on a rank.
func start(t *testing.T, env btl.Env, components []cpc, params ...string) (*rank, error) {
	environ := []string{param.EnvPrefix + "mca_base_param_files=none"}
	if !slices.ContainsFunc(params, func(setting string) bool { return strings.Contains(setting, "if_include") }) {
		params = append(params, "btl_openib_if_include=rxe0")
	}
	for _, setting := range append(params, "btl_openib_max_send_size=1k", "btl_openib_receive_buffers=16") {
		environ = append(environ, param.EnvPrefix+setting)
	}
	r := &rank{}
	env.Params = must(param.Load([]*param.Framework{param.Base, param.NewFramework(btl.Name, []*btl.Component{Component})}, environ))
	env.Params.Log, env.Engine, env.Receiver, env.Failed = &r.log, must(progress.New(progress.Config{})), r, r.Failed
	env.Ready = func(pmi.Proc) {} // the tests call Reach until it has an answer
	t.Cleanup(env.Engine.Close)
	env.Engine.Lock()
	defer env.Engine.Unlock()
	opened, err := openWith(env, components)
	if err == nil {
		r.module = opened.(*module)
		t.Cleanup(func() { r.locked(r.Close) })
	}
	return r, err
}

func job(t *testing.T, size int, params ...string) []*rank {
	shared, ranks := pmi.NewJob(size, false), make([]*rank, size)
	for i := range ranks {
		ranks[i] = must(start(t, envOf(shared, i), cpcs, params...))
	}
	return ranks
}

// until polls until done, which runs under the lock, is true.
func (r *rank) until(done func() bool) {
	for begun, finished := time.Now(), false; !finished; time.Sleep(time.Millisecond) {
		r.locked(func() {
			r.env.Engine.Poll()
			finished = done()
		})
		if time.Since(begun) > testenv.Limit {
			panic(fmt.Sprintf("%v hangs; its last failure was %v", r.env.Self, r.failure))
		}
	}
}

func (r *rank) tryReach(to *rank) (endpoint btl.Endpoint, err error) {
	r.until(func() bool {
		endpoint, err = r.Reach(to.env.Self, to.Address())
		return !errors.Is(err, btl.ErrPending)
	})
	return endpoint, err
}

func (r *rank) reach(to *rank) btl.Endpoint { return must(r.tryReach(to)) }

func (r *rank) connections() int { return len(r.ports[0].byPair) }

func (r *rank) send(to *rank) {
	endpoint := r.reach(to)
	r.until(func() bool { return endpoint.Send(btl.Header{}, nil) })
}

// Every rank has a thread for each peer, and they all dial at once.
func TestThreadsThatDialAtOnceShareOneConnection(t *testing.T) {
	eachManager(t, func(t *testing.T, include string) {
		ranks := job(t, 5, include)
		var threads sync.WaitGroup
		for _, from := range ranks {
			for _, to := range ranks {
				if from != to {
					threads.Go(func() { from.send(to) })
					threads.Go(func() { from.send(to) })
				}
			}
		}
		threads.Wait()
		for _, r := range ranks {
			r.until(func() bool { return r.arrivals >= 2*4 })
			r.locked(func() {
				if r.arrivals != 2*4 || r.connections() != 4 || r.failure != nil {
					t.Errorf("%d packets came on %d connections, with the failure %v", r.arrivals, r.connections(), r.failure)
				}
			})
		}
	})
}

// Neither manager can hear of the other's dial before it has made its own.
func TestCrossedDialsMakeOneConnection(t *testing.T) {
	eachManager(t, func(t *testing.T, include string) {
		for _, first := range []int{0, 1} {
			ranks := job(t, 2, include)
			a, b := ranks[first], ranks[1-first]
			b.locked(func() {
				a.locked(func() { _, _ = a.Reach(b.env.Self, b.Address()) }) // both are pending
				time.Sleep(100 * time.Millisecond)
				_, _ = b.Reach(a.env.Self, a.Address())
			})
			a.send(b)
			b.send(a)
			a.until(func() bool { return a.arrivals == 1 && a.connections() == 1 })
			b.until(func() bool { return b.arrivals == 1 && b.connections() == 1 })
		}
	})
}

func TestOnlyRanksOfTheJobGetIn(t *testing.T) {
	eachManager(t, func(t *testing.T, include string) {
		shared := pmi.NewJob(3, false)
		host := must(start(t, envOf(shared, 0), cpcs, include))
		member := must(start(t, envOf(shared, 1), cpcs, include))
		shared.Secret = []byte("a guess")
		other := must(start(t, envOf(shared, 2), cpcs, include, "btl_openib_connect_timeout=1"))
		if _, err := other.tryReach(host); err == nil {
			t.Error("a stranger has connected")
		}
		member.send(host)
		host.until(func() bool { return host.arrivals == 1 })
		host.locked(func() {
			if len(host.peers) != 1 || host.failure != nil {
				t.Errorf("the host has %d connections, and the failure %v", len(host.peers), host.failure)
			}
		})
	})
}

func TestManagerThatDeclinesTheThreadLevelGivesWayToTheNext(t *testing.T) {
	needsDevice(t)
	timid := cpc{"timid", func(p *port) (manager, error) {
		m := p.module
		if m.env.Threads == btl.ThreadMultiple {
			return nil, fmt.Errorf("it is not safe at %v", m.env.Threads)
		}
		return openUDCM(p)
	}}
	const reason = "timid declined: it is not safe at MPI_THREAD_MULTIPLE"
	shared := pmi.NewJob(3, false)
	open := func(rank int, level btl.ThreadLevel, components ...cpc) (*rank, error) {
		env := envOf(shared, rank)
		env.Threads = level
		return start(t, env, components, "btl_base_verbose=1")
	}
	serial, free := must(open(0, btl.ThreadSerialized, timid, cpcs[0])), must(open(1, btl.ThreadMultiple, timid, cpcs[0]))
	if log := serial.log.String(); !strings.Contains(log, "prefers timid") {
		t.Errorf("at MPI_THREAD_SERIALIZED: %s", log)
	}
	if log := free.log.String(); !strings.Contains(log, "prefers rdmacm") || !strings.Contains(log, reason) {
		t.Errorf("at MPI_THREAD_MULTIPLE: %s", log)
	}
	serial.send(free) // by the manager that both have
	free.until(func() bool { return free.arrivals == 1 })
	if _, err := open(2, btl.ThreadMultiple, timid); err == nil || !strings.Contains(err.Error(), reason) {
		t.Errorf("with no other manager: %v", err)
	}
}

func TestRanksWithoutACommonManagerSaySo(t *testing.T) {
	needsDevice(t)
	shared := pmi.NewJob(2, false)
	a := must(start(t, envOf(shared, 0), cpcs, "btl_openib_cpc_exclude=udcm"))
	b := must(start(t, envOf(shared, 1), cpcs, "btl_openib_cpc_include=UDCM"))
	a.locked(func() {
		if _, err := a.Reach(b.env.Self, b.Address()); err == nil || !strings.Contains(err.Error(), "connection managers") {
			t.Errorf("Reach returned %v", err)
		}
	})
}

func TestSendingAndReceivingAllocateNothing(t *testing.T) {
	needsDevice(t)
	ranks := job(t, 2)
	a, b := ranks[0], ranks[1]
	a.send(b)
	endpoint, payload := a.reach(b), make([]byte, 100)
	allocations := testing.AllocsPerRun(2*window, func() {
		for sent, before := false, b.arrivals; b.arrivals == before; {
			a.locked(func() {
				a.Poll()
				sent = sent || endpoint.Send(btl.Header{}, payload)
			})
			b.locked(func() { b.Poll() })
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations a packet", allocations)
	}
}
