package progress_test

import (
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/test/testenv"
)

// eachEngine runs f on an engine for each way of waiting.
func eachEngine(t *testing.T, f func(t *testing.T, e *progress.Engine)) {
	for name, config := range map[string]progress.Config{
		"sleeping": {}, "spinning": {Spin: 50 * time.Microsecond}, "oversubscribed": {Oversubscribed: true}, "C threads": {CThreads: true},
	} {
		t.Run(name, func(t *testing.T) { f(t, newEngine(t, config)) })
	}
}

func newEngine(t *testing.T, config progress.Config) *progress.Engine {
	e, err := progress.New(config)
	if err != nil {
		t.Fatal(err)
	}
	hang := time.AfterFunc(testenv.Limit, func() { panic(t.Name() + " hangs") })
	t.Cleanup(func() {
		e.Close()
		hang.Stop()
	})
	return e
}

func locked(e *progress.Engine, f func()) {
	e.Lock()
	defer e.Unlock()
	f()
}

// pollFunc is a source that always has work.
type pollFunc func() bool

func (f pollFunc) Poll() bool { return f() }
func (pollFunc) Arm() bool    { return false }
func (pollFunc) Disarm()      {}

// inbox is a source like a transport: others post to it without the lock, and ring only if it is armed.
type inbox struct {
	engine *progress.Engine
	posts  chan func()
	armed  atomic.Bool
	polls  atomic.Int64
}

func newInbox(e *progress.Engine) *inbox {
	in := &inbox{engine: e, posts: make(chan func(), 100)}
	locked(e, func() { e.Enable(in) })
	return in
}

func (in *inbox) post(f func()) {
	in.posts <- f
	if in.armed.Swap(false) {
		in.engine.Doorbell().Ring()
	}
}

func (in *inbox) Poll() bool {
	in.polls.Add(1)
	if len(in.posts) == 0 {
		return false
	}
	(<-in.posts)()
	return true
}

func (in *inbox) Arm() bool {
	in.armed.Store(true)
	return len(in.posts) == 0
}

func (in *inbox) Disarm() { in.armed.Store(false) }

// awaitQuiet returns once nobody has polled for a while.
func (in *inbox) awaitQuiet() {
	for before := int64(-1); in.polls.Load() != before; time.Sleep(10 * time.Millisecond) {
		before = in.polls.Load()
	}
}

func TestStaleTokenLeavesTheSlotsNextSourceAlone(t *testing.T) {
	e := newEngine(t, progress.Config{})
	locked(e, func() {
		polls := 0
		first := e.Enable(pollFunc(func() bool { panic("a released source was polled") }))
		duplicate := first
		first.Release()
		second := e.Enable(pollFunc(func() bool { polls++; return true }))
		first.Release()
		duplicate.Release()
		new(progress.Token).Release()
		if !e.Poll() || polls == 0 || e.Sources() != 1 || first.Held() || !second.Held() {
			t.Errorf("%d polls of %d sources", polls, e.Sources())
		}
	})
}

func TestSourcesComeAndGoUnderThreads(t *testing.T) {
	eachEngine(t, func(t *testing.T, e *progress.Engine) {
		// A chain of sources: each is polled a few times, releases itself and enables the next.
		var chain func(random *rand.Rand, length int, w *progress.Waiter)
		chain = func(random *rand.Rand, length int, w *progress.Waiter) {
			if length == 0 {
				e.Signal(w)
				return
			}
			var token progress.Token
			turns := 1 + random.IntN(3)
			token = e.Enable(pollFunc(func() bool {
				turns--
				if turns < 0 || e.Poll() {
					t.Error("a source was polled after its release, or from within a poll")
				}
				if turns == 0 {
					token.Release()
					chain(random, length-1, w)
				}
				return true
			}))
		}
		var threads sync.WaitGroup
		for thread := range uint64(6) {
			threads.Go(func() {
				random := rand.New(rand.NewPCG(1, thread))
				for range 300 {
					locked(e, func() {
						w := e.NewWaiter(2)
						chain(random, random.IntN(4), w)
						chain(random, random.IntN(4), w)
						e.Wait(w)
					})
				}
			})
		}
		threads.Wait()
		locked(e, func() {
			if n := e.Sources(); n != 0 {
				t.Errorf("%d sources are left", n)
			}
		})
	})
}

// Waiters leave in any order, so the one that sleeps for all must hand over.
func TestNoWakeUpIsLost(t *testing.T) {
	eachEngine(t, func(_ *testing.T, e *progress.Engine) {
		in := newInbox(e)
		var threads sync.WaitGroup
		for thread := range uint64(5) {
			threads.Go(func() {
				random := rand.New(rand.NewPCG(2, thread))
				for range 100 {
					locked(e, func() {
						w := e.NewWaiter(1)
						time.AfterFunc(time.Duration(random.IntN(100))*time.Microsecond, func() { in.post(func() { e.Signal(w) }) })
						e.Wait(w)
					})
				}
			})
		}
		threads.Wait()
	})
}

func TestIdleWaitersStopPolling(t *testing.T) {
	eachEngine(t, func(_ *testing.T, e *progress.Engine) {
		in := newInbox(e)
		var threads sync.WaitGroup
		var waiters [3]*progress.Waiter
		for i := range waiters {
			locked(e, func() { waiters[i] = e.NewWaiter(1) })
			threads.Go(func() { locked(e, func() { e.Wait(waiters[i]) }) })
		}
		for _, w := range waiters {
			in.awaitQuiet()
			in.post(func() { e.Signal(w) })
		}
		threads.Wait()
	})
}

// readable is a source that has work once a descriptor's byte has been written.
type readable struct {
	written atomic.Bool
	then    func()
}

func (r *readable) Poll() bool {
	worked := r.written.Swap(false)
	if worked {
		r.then()
	}
	return worked
}
func (*readable) Arm() bool { return true }
func (*readable) Disarm()   {}

func TestWatchedDescriptorWakesASleeper(t *testing.T) {
	eachEngine(t, func(t *testing.T, e *progress.Engine) {
		out, in, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		defer out.Close()
		defer in.Close()
		locked(e, func() {
			if err := e.Watch(int(out.Fd())); err != nil {
				t.Fatal(err)
			}
			defer e.Unwatch(int(out.Fd()))
			w := e.NewWaiter(1)
			source := &readable{then: func() { e.Signal(w) }}
			e.Enable(source)
			time.AfterFunc(5*time.Millisecond, func() {
				source.written.Store(true)
				_, _ = in.Write([]byte{0}) // the waiter may have seen the flag and closed it
			})
			e.Wait(w)
		})
	})
}

func TestNeedKeepsProgressGoingUntilItsRelease(t *testing.T) {
	eachEngine(t, func(t *testing.T, e *progress.Engine) {
		in := newInbox(e)
		for _, urgent := range []bool{false, true} {
			var need progress.Need
			locked(e, func() { need = e.Need(urgent) })
			served := make(chan struct{})
			in.awaitQuiet()
			in.post(func() {
				need.Release()
				close(served)
			})
			<-served
			in.awaitQuiet()
			before := in.polls.Load()
			e.Doorbell().Ring()
			time.Sleep(10 * time.Millisecond)
			if in.polls.Load() != before {
				t.Error("the helper still polls when nothing needs it")
			}
		}
	})
}

func TestNeedAfterARestAllocatesNothing(t *testing.T) {
	if testenv.Race {
		t.Skip("the race detector allocates")
	}
	e := newEngine(t, progress.Config{})
	n := testing.AllocsPerRun(10, func() {
		e.Lock()
		need := e.Need(false)
		need.Release()
		e.Unlock()
		time.Sleep(10 * time.Millisecond)
	})
	if n != 0 {
		t.Errorf("%v allocations", n)
	}
}
