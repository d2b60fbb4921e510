package goruntime_test

import (
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/goruntime"
	"github.com/covey-mpi/covey/internal/test/testenv"
)

func TestMain(m *testing.M) {
	if os.Getenv("WATCH_POLLER") != "" { // package testing would set a timer
		watchPoller()
		return
	}
	m.Run()
}

// blocked is in the stack of each goroutine that awaitGoroutine looks for.
func blocked(wait func()) { wait() }

// awaitGoroutine returns the one that is in blocked, once it has the state.
func awaitGoroutine(t *testing.T, state goruntime.State) goruntime.Goroutine {
	t.Helper()
	for end := time.Now().Add(testenv.Limit); time.Now().Before(end); time.Sleep(time.Millisecond) {
		for _, g := range goruntime.Goroutines() {
			if g.State == state && slices.Index(g.Functions, goruntime.FuncName(blocked)) > 0 {
				return g
			}
		}
	}
	t.Fatalf("none has the state %d: %v", state, goruntime.Goroutines())
	return goruntime.Goroutine{}
}

func TestGoroutinesShowWhatTheyWaitFor(t *testing.T) {
	var (
		channel = make(chan bool)
		mutex   sync.Mutex
		group   sync.WaitGroup
	)
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	mutex.Lock()
	group.Add(1)
	send, receive := func() { channel <- true }, func() { <-channel }
	either := func() {
		select {
		case <-channel:
		case <-make(chan bool):
		}
	}
	for name, c := range map[string]struct {
		wait, wake func()
		want       goruntime.State
	}{
		"receive":   {receive, send, goruntime.OnChannel},
		"send":      {send, receive, goruntime.OnChannel},
		"select":    {either, send, goruntime.OnChannel},
		"mutex":     {mutex.Lock, mutex.Unlock, goruntime.OnLock},
		"WaitGroup": {group.Wait, group.Done, goruntime.OnLock},
		"iterator":  {func() { next, _ := iter.Pull(func(func(int) bool) { receive() }); next() }, send, goruntime.OnLock},
		"read":      {func() { _, _ = reader.Read([]byte{0}) }, func() { writer.Close() }, goruntime.Active},
	} {
		t.Run(name, func(t *testing.T) {
			var done sync.WaitGroup
			start := func() { blocked(c.wait) }
			done.Go(start)
			if g := awaitGoroutine(t, c.want); g.Origin() != goruntime.FuncName(start) {
				t.Errorf("the origin of %v is %s", g, g.Origin())
			}
			c.wake()
			done.Wait()
		})
	}
}

func TestGoroutinesStartWithTheCallerAndNameTheirCreators(t *testing.T) {
	self, all := goruntime.FuncName(TestGoroutinesStartWithTheCallerAndNameTheirCreators), make(chan []goruntime.Goroutine)
	go func() { all <- goruntime.Goroutines() }()
	if g := (<-all)[0]; g.State != goruntime.Active || g.Origin() != self || g.Functions[0] != goruntime.FuncName(goruntime.Goroutines) {
		t.Errorf("the first is %v", g)
	}
}

// watchPoller returns once it has seen the poller wait without a time limit, and then with one.
func watchPoller() {
	reader, writer, _ := os.Pipe()
	defer writer.Close()
	go func() { _, _ = reader.Read([]byte{0}) }()
	await := func(wantUnlimited bool) {
		for {
			_ = unix.Nanosleep(&unix.Timespec{Nsec: 25e6}, nil)
			files, _ := filepath.Glob("/proc/self/task/*/syscall")
			for _, file := range files {
				text, _ := os.ReadFile(file)
				call := make([]uint64, 9)
				for i, field := range strings.Fields(string(text)) {
					call[i], _ = strconv.ParseUint(field, 0, 64)
				}
				if polling, limit := goruntime.PollerWait(call); polling && (limit < 0) == wantUnlimited {
					fmt.Print(wantUnlimited, " ")
					return
				}
			}
		}
	}
	await(true)
	time.AfterFunc(time.Hour, func() {})
	await(false)
}

func TestPollerHasATimeLimitOnlyWithATimer(t *testing.T) {
	cmd := testenv.Command(t, os.Args[0])
	cmd.Env = append(cmd.Env, "WATCH_POLLER=1")
	if got := testenv.Output(t, cmd); got != "true false " {
		t.Errorf("the waits were unlimited: %s", got)
	}
}

func TestGoroutineIDIsUniqueAndSurvivesAMoveOfTheStack(t *testing.T) {
	var ids sync.Map
	var started, done sync.WaitGroup
	started.Add(50)
	for range 50 {
		done.Go(func() {
			id := goruntime.GoroutineID()
			goruntime.ReserveStack()
			started.Done()
			started.Wait()
			if _, taken := ids.LoadOrStore(id, true); taken || id != goruntime.GoroutineID() {
				t.Errorf("%#x is shared, or has changed", id)
			}
		})
	}
	done.Wait()
}

//go:noinline
func nested(depth int, f func()) {
	if depth == 0 {
		f()
		return
	}
	nested(depth-1, f)
}

func TestReturnAddressesAreThoseOfCallers(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("only amd64 follows frame pointers")
	}
	nested(5, func() {
		var got, want [64]uintptr
		goruntime.ReturnAddresses(got[:])
		n := runtime.Callers(2, want[:])
		if !slices.Equal(got[:6], want[:6]) || got[n+4] != 0 { // the chain also has wrappers
			t.Errorf("got %x, want %x", got, want[:n])
		}
	})
}

type verdict struct{ deferred, panicking bool }

//go:noinline
func look(v *verdict) {
	*v = verdict{goruntime.Deferred(func(string) bool { return false }), goruntime.Panicking()}
}

func plainCall(v *verdict)    { look(v) }
func deferredCall(v *verdict) { defer look(v) }
func deferredLiteral(v *verdict) {
	defer func() { look(v) }()
}

func deferredInLoop(v *verdict) {
	for range 2 {
		defer look(v)
	}
}

func deferredInPanic(v *verdict) {
	defer func() { _ = recover() }()
	defer look(v)
	panic("on purpose")
}

func deferredInGoexit(v *verdict) {
	defer look(v)
	runtime.Goexit()
}

func TestDeferredCallsAndPanicsShow(t *testing.T) {
	for _, c := range []struct {
		call func(*verdict)
		want verdict
	}{
		{plainCall, verdict{}},
		{deferredCall, verdict{deferred: runtime.GOARCH == "amd64"}},
		{deferredLiteral, verdict{deferred: true}},
		{deferredInLoop, verdict{deferred: true}},
		{deferredInPanic, verdict{true, true}},
		{deferredInGoexit, verdict{true, true}},
	} {
		var got verdict
		var done sync.WaitGroup
		done.Go(func() { c.call(&got) })
		done.Wait()
		if got != c.want && (runtime.GOARCH == "amd64" || c.want.deferred) {
			t.Errorf("%s: got %+v", goruntime.FuncName(c.call), got)
		}
	}
}

func generic[T any]() {}

func TestFuncNameLeavesOutTypeArguments(t *testing.T) {
	if name := goruntime.FuncName(generic[int]); !strings.HasSuffix(name, "goruntime_test.generic") {
		t.Error(name)
	}
}

func TestTypeIDFollowsTheTypeAndNotTheValue(t *testing.T) {
	type other int
	id := goruntime.TypeID((*int)(nil))
	if id == 0 || id != goruntime.TypeID(new(int)) || id == goruntime.TypeID((*other)(nil)) {
		t.Errorf("*int has %#x", id)
	}
}

// Without the race detector this runs the plain store.
func TestStoreReleasePublishesEarlierStores(t *testing.T) {
	const threads, rounds = 4, 200_000
	var (
		held  uint32
		words [4][16]int // on lines of their own
		done  sync.WaitGroup
	)
	for range threads {
		done.Go(func() {
			for range rounds {
				for !atomic.CompareAndSwapUint32(&held, 0, 1) {
					runtime.Gosched()
				}
				for i := range words {
					words[i][0]++
				}
				goruntime.StoreRelease(&held, 0)
			}
		})
	}
	done.Wait()
	for i := range words {
		if words[i][0] != threads*rounds {
			t.Errorf("word %d is %d", i, words[i][0])
		}
	}
}

// The build that this looks at has no race detector, whatever the test's own has.
func TestTypeIDIsInlined(t *testing.T) {
	if out := testenv.Output(t, testenv.Command(t, "go", "build", "-gcflags=-m", ".")); !strings.Contains(out, "can inline TypeID") {
		t.Error(out)
	}
}

func TestTheCompilerMovesNoAccessAcrossStoreRelease(t *testing.T) {
	cmd := testenv.Command(t, "go", "build", "-gcflags=-S", "./testdata/order")
	cmd.Env = append(cmd.Env, "GOARCH=amd64")
	inOrder := regexp.MustCompile(`(?s)MOVL\t\$7, \(AX\).*MOVL\t4\(AX\), .*MOVL\t\$9, \(BX\).*MOVL\t\(CX\), .*MOVL\t\$8, \(AX\)`)
	if out := testenv.Output(t, cmd); !inOrder.MatchString(out) {
		t.Error(out)
	}
}

func TestReserveStackGrowsTheStackOnce(t *testing.T) {
	var done sync.WaitGroup
	done.Go(func() {
		var local int
		small := uintptr(unsafe.Pointer(&local))
		goruntime.ReserveStack()
		if uintptr(unsafe.Pointer(&local)) == small {
			t.Error("the stack has not moved to a larger place")
		}
	})
	done.Wait()
}

var kept [][]byte

func TestHeapDoesNotMove(t *testing.T) {
	var addresses []uintptr
	for i := range 4096 { // garbage in between invites compaction
		if object := make([]byte, 64+i); i%8 == 0 {
			kept = append(kept, object)
			addresses = append(addresses, uintptr(unsafe.Pointer(&object[0])))
		}
	}
	runtime.GC()
	runtime.GC()
	for i, object := range kept[len(kept)-len(addresses):] {
		if uintptr(unsafe.Pointer(&object[0])) != addresses[i] {
			t.Fatalf("object %d has moved", i)
		}
	}
}

// The linker ignores a variable that the runtime no longer has, and the runtime a setting.
func TestTheMakefilesSettingsTakeEffect(t *testing.T) {
	makefile, err := os.ReadFile(filepath.Join(testenv.Root(t), "Makefile"))
	match := regexp.MustCompile(`(?m)^CORE_LDFLAGS = (-X runtime.godebugDefault=(\S+))`).FindStringSubmatch(string(makefile))
	if match == nil {
		t.Fatalf("the Makefile has no settings: %v", err)
	}
	for flags, want := range map[string]string{match[1]: match[2], "": "gcshrinkstackoff=0,gcstoptheworld=0,asyncpreemptoff=0,updatemaxprocs=1"} {
		if got := testenv.Run(t, "go", "run", "-ldflags="+flags, "./testdata/settings"); got != want {
			t.Errorf("with the linker flags %q, the runtime behaves as with %s", flags, got)
		}
	}
}

var onHeap, global = make([]byte, 1<<20), [8]byte{}

func TestInHeapKnowsTheHeapFromOtherMemory(t *testing.T) {
	mapped, err := unix.Mmap(-1, 0, 4096, unix.PROT_READ, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		t.Fatal(err)
	}
	for p, want := range map[*byte]bool{&onHeap[0]: true, &onHeap[len(onHeap)-1]: true, &global[0]: false, &mapped[0]: false} {
		if goruntime.InHeap(unsafe.Pointer(p)) != want {
			t.Errorf("InHeap(%p) is not %v", p, want)
		}
	}
}
