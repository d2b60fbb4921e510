package soak

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/covey-mpi/covey/internal/test/testenv"
	"github.com/covey-mpi/covey/mpi"
)

const (
	threads = 4
	// In each phase some of the threads run, and at its end the rank is quiet and is measured.
	phases = 8
	// stall is how long one round may take on a very busy machine.
	stall = testenv.Limit / 2
)

// steps are what a round may do, with the common ones listed more than once.
var steps []func(*round)

func init() {
	steps = slices.Concat(
		slices.Repeat([]func(*round){(*round).messages, (*round).collective}, 4),
		[]func(*round){
			(*round).sharedMessages, (*round).funnel, (*round).burst, (*round).cancel, (*round).persistent,
			(*round).partitioned, (*round).strided, (*round).derive, (*round).window, (*round).file, (*round).pause,
		})
}

// thread is a goroutine that runs the same rounds on every rank.
type thread struct {
	id      int
	own     *mpi.Comm
	world   *mpi.Comm // which all threads share
	rounds  int
	started atomic.Pointer[time.Time] // of the current round, or nil; for the watchdog
	slowest time.Duration
}

var checked atomic.Int64 // bytes

func soak(world *mpi.Comm) error {
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // it cannot fail
	team := make([]*thread, threads)
	for i := range team {
		team[i] = &thread{id: i, world: world}
	}
	go watch(team)
	team[0].timed(func() {
		for _, t := range team {
			t.own = must(world.Dup())
		}
		connect(world)
	})
	var history []usage
	start := time.Now()
	for phase := range phases {
		var running sync.WaitGroup
		end := start.Add(*duration * time.Duration(phase+1) / phases)
		for _, t := range team[:[]int{threads, 1, threads, 2}[phase%4]] {
			running.Go(func() { t.runUntil(end) })
		}
		running.Wait()
		team[0].timed(func() { history = append(history, measure(world)) })
	}
	team[0].started.Store(new(time.Now())) // for the rest, finalizing included
	return conclude(world, team, history)
}

// connect opens every way between ranks, so that later descriptors are leaks.
func connect(world *mpi.Comm) {
	for shift, n := 1, world.Size(); shift < n; shift++ {
		must(mpi.Sendrecv(world, noise[:1], (world.Rank()+shift)%n, 0, []byte{0}, (world.Rank()+n-shift)%n, 0))
	}
}

// runUntil goes by rank 0's clock.
func (t *thread) runUntil(end time.Time) {
	for more := []bool{true}; more[0]; {
		for range 8 {
			t.timed(t.next().run)
		}
		more[0] = time.Now().Before(end)
		t.timed(func() { check(mpi.Bcast(t.own, more, 0)) })
	}
}

func (t *thread) next() *round {
	t.rounds++
	number := t.rounds*threads + t.id
	return &round{
		Rand: rand.New(rand.NewPCG(*seed, uint64(number))), Comm: t.own, world: t.world, number: number,
		whim: rand.New(rand.NewPCG(*seed+uint64(t.own.Rank())+1, uint64(number))),
	}
}

func (t *thread) timed(f func()) {
	start := time.Now()
	t.started.Store(&start)
	f()
	t.started.Store(nil)
	t.slowest = max(t.slowest, time.Since(start))
}

// watch ends a stalled job with the stacks of its ranks. It never calls MPI.
func watch(team []*thread) {
	for range time.Tick(time.Second) {
		for _, t := range team {
			if start := t.started.Load(); start != nil && time.Since(*start) > stall {
				stacks := make([]byte, 1<<20)
				fmt.Fprintf(os.Stderr, "thread %d of pid %d has stalled\n%s\n", t.id, os.Getpid(), stacks[:runtime.Stack(stacks, true)])
				time.Sleep(3 * time.Second) // for the other ranks to print theirs
				os.Exit(1)
			}
		}
	}
}

// usage holds the most that any rank has of each resource.
type usage [len(resources)]int64

// Pools grow to their greatest need, which a longer run keeps raising a little, so memory has slack.
var resources = [...]struct {
	name  string
	count func() int
	slack int64
}{
	{"descriptors", func() int { return len(must(os.ReadDir("/proc/self/fd"))) }, 2},
	{"segments", func() int { return bytes.Count(must(os.ReadFile("/proc/self/maps")), []byte("memfd:covey")) }, 0},
	{"goroutines", runtime.NumGoroutine, 4},
	{"KiB of heap", liveHeap, 24 << 10},
	{"KiB resident", resident, 64 << 10},
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc >> 10)
}

// resident leaves out shared pages, which are touched little by little.
func resident() int {
	var size, pages, shared int
	must(fmt.Sscan(string(must(os.ReadFile("/proc/self/statm"))), &size, &pages, &shared))
	if testenv.Race {
		return 0 // the detector's own memory grows
	}
	return (pages - shared) * (os.Getpagesize() >> 10)
}

func measure(world *mpi.Comm) (u usage) {
	check(world.Barrier())
	debug.FreeOSMemory()
	for i, r := range resources {
		u[i] = int64(r.count())
	}
	check(mpi.Allreduce(world, u[:], u[:], mpi.Max))
	return u
}

// conclude compares the last phase with the first half of the run.
func conclude(world *mpi.Comm, team []*thread, history []usage) error {
	total, slowest, rounds := []int64{checked.Load()}, []time.Duration{0}, 0
	for _, t := range team {
		rounds, slowest[0] = rounds+t.rounds, max(slowest[0], t.slowest)
	}
	check(mpi.Allreduce(world, total, total, mpi.Sum))
	check(mpi.Allreduce(world, slowest, slowest, mpi.Max))
	figures := fmt.Sprintf("%d rounds, the slowest %v; %d MiB checked", rounds, slowest[0].Round(time.Millisecond), total[0]>>20)
	var err error
	for i, r := range resources {
		var series []int64
		for _, u := range history {
			series = append(series, u[i])
		}
		figures += fmt.Sprintf("\n%s %v", r.name, series)
		if series[phases-1] > slices.Max(series[:phases/2])+r.slack {
			err = fmt.Errorf("%s grew: %v", r.name, series)
		}
	}
	if err == nil && world.Rank() == 0 {
		fmt.Println("passed:", figures)
	}
	return err
}
