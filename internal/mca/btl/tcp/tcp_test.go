package tcp

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/test/testenv"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func load(params ...string) *param.Registry {
	environ := []string{param.EnvPrefix + "mca_base_param_files=none"}
	for _, setting := range params {
		environ = append(environ, param.EnvPrefix+"btl_tcp_"+setting)
	}
	return must(param.Load([]*param.Framework{param.Base, param.NewFramework(btl.Name, []*btl.Component{Component})}, environ))
}

// rank is a module on loopback, and a record of what it has been told.
type rank struct {
	btl.NoDirect
	*module
	packets   []string
	failure   error
	published string // what peers take for its address
}

func (r *rank) Deliver(_ pmi.Proc, _ btl.Header, payload []byte) {
	r.packets = append(r.packets, string(payload))
}
func (r *rank) Landing(pmi.Proc, btl.Header, int) []byte { return nil }
func (r *rank) Failed(_ pmi.Proc, err error)             { r.failure = err }

func (r *rank) address() string { return r.listeners[0].Addr().String() }

func start(t testing.TB, job pmi.Job) []*rank {
	var ranks []*rank
	for i := range job.Size {
		r, engine := &rank{}, must(progress.New(progress.Config{}))
		engine.Lock()
		r.module = must(open(btl.Env{
			Params: load("if_include=lo"), Engine: engine, Self: pmi.Proc{Job: job.ID, Rank: uint32(i)}, Job: job, Receiver: r, Failed: r.Failed,
			Sign: func(_ pmi.Proc, format string, args ...any) []byte { return job.Sign(format, args...) },
		})).(*module)
		r.published = r.Address()
		engine.Unlock()
		t.Cleanup(func() {
			r.withLock(r.Close)
			engine.Close()
		})
		ranks = append(ranks, r)
	}
	return ranks
}

// until polls the rank, and calls done under its lock.
func (r *rank) until(t testing.TB, done func() bool) {
	t.Helper()
	for start, finished := time.Now(), false; !finished; time.Sleep(100 * time.Microsecond) {
		r.withLock(func() {
			r.Poll()
			finished = done()
		})
		if time.Since(start) > testenv.Limit {
			t.Fatalf("gave up waiting, with the failure %v", r.failure)
		}
	}
}

func (r *rank) reach(to *rank) (e btl.Sender) {
	r.withLock(func() { e = must(r.Reach(to.env.Self, to.published)).Sender })
	return e
}

// talk passes a packet, and checks that it is the only one that has come.
func talk(t testing.TB, from, to *rank) {
	t.Helper()
	e := from.reach(to)
	from.until(t, func() bool { return from.failure != nil || e.Send(btl.Header{}, []byte("true")) })
	to.until(t, func() bool { return from.failure != nil || to.packets != nil })
	if got := fmt.Sprint(to.packets, from.failure, to.failure); got != "[true] <nil> <nil>" {
		t.Fatalf("got %s", got)
	}
}

func TestRanksThatDialEachOtherAtOnceKeepOneConnection(t *testing.T) {
	ranks := start(t, pmi.NewJob(12, false))
	for _, a := range ranks {
		for _, b := range ranks[:a.env.Self.Rank] {
			a.packets, b.packets = nil, nil
			// Neither can answer until both have dialled.
			a.withLock(func() {
				b.withLock(func() { _, _ = must(a.Reach(b.env.Self, b.published)), must(b.Reach(a.env.Self, a.published)) })
			})
			talk(t, a, b)
			talk(t, b, a)
		}
	}
}

func TestTheAddressWhereTheRightRankAnswersIsUsed(t *testing.T) {
	job := pmi.NewJob(3, false)
	ranks := start(t, job)
	job.Secret = []byte("another job's")
	impostor := start(t, job)[1]
	mute := must(net.Listen("tcp", "127.0.0.1:0"))
	defer mute.Close()
	publish := func(r *rank, addresses ...string) { r.published = strings.Join(addresses, " ") }
	publish(ranks[1], mute.Addr().String(), impostor.address(), ranks[2].address(), ranks[1].address())
	talk(t, ranks[0], ranks[1])

	publish(ranks[1], impostor.address(), ranks[0].address())
	ranks[2].reach(ranks[1])
	ranks[2].until(t, func() bool { return ranks[2].failure != nil })
	for _, want := range []string{
		"tried " + impostor.address() + ": what answers there is not a rank of this job",
		"tried " + ranks[0].address() + ": what listens there hung up",
	} {
		if !strings.Contains(ranks[2].failure.Error(), want) {
			t.Errorf("%q lacks %q", ranks[2].failure, want)
		}
	}
}

func TestAHandshakeIsNotPassedAlongFromAnotherAddress(t *testing.T) {
	ranks := start(t, pmi.NewJob(2, false))
	forwarder := must(net.Listen("tcp", "127.0.0.1:0"))
	defer forwarder.Close()
	go func() {
		near, far := must(forwarder.Accept()), must(net.Dial("tcp", ranks[1].address()))
		defer near.Close()
		defer far.Close()
		go func() { _, _ = io.Copy(near, far) }()
		_, _ = io.Copy(far, near)
	}()
	ranks[1].published = forwarder.Addr().String()
	s := ranks[0].reach(ranks[1]).(*stream)
	ranks[0].until(t, func() bool { return ranks[0].failure != nil || s.fd >= 0 })
	if !strings.Contains(fmt.Sprint(ranks[0].failure), "not a rank of this job") {
		t.Errorf("the connection ended with %v", ranks[0].failure)
	}
}

func descriptors() int { return len(must(os.ReadDir("/proc/self/fd"))) }

func TestIdleStrangersHoldNothing(t *testing.T) {
	ranks := start(t, pmi.NewJob(2, false))
	before := descriptors()
	strangers := make([]net.Conn, 600)
	for i := range strangers {
		strangers[i] = must(net.Dial("tcp", ranks[1].address()))
		defer strangers[i].Close()
		if i%10 == 0 {
			must(strangers[i].Write(magic[:]))
		}
	}
	talk(t, ranks[0], ranks[1])
	if held := descriptors() - before - len(strangers); held > 6 {
		t.Errorf("the ranks hold %d descriptors", held)
	}
	for _, conn := range strangers {
		if _, err := io.ReadAll(conn); err != nil {
			t.Fatalf("a stranger read %v", err)
		}
	}
}

func TestAPeerCostsOneDescriptorWhenAllDialAtOnce(t *testing.T) {
	const n = 24
	ranks := start(t, pmi.NewJob(n, false))
	testenv.LeaveDescriptors(t, n*(n-1)+4*n)
	var dial func(rest []*rank)
	dial = func(rest []*rank) { // it holds every lock, so nobody answers until all have dialled
		if len(rest) > 0 {
			rest[0].withLock(func() {
				for _, other := range ranks {
					_, _ = rest[0].Reach(other.env.Self, other.published) // it refuses the rank itself
				}
				dial(rest[1:])
			})
		}
	}
	dial(ranks)
	for _, r := range ranks {
		r.until(t, func() bool {
			return r.failure != nil || !slices.ContainsFunc(r.streams, func(s *stream) bool { return s.fd < 0 })
		})
		if r.failure != nil {
			t.Fatal(r.failure)
		}
	}
}

// The two ranks share this process's descriptors, so each count fails at another step.
func TestRunningOutOfDescriptorsNamesTheLimit(t *testing.T) {
	for left := range 5 {
		t.Run(fmt.Sprint(left), func(t *testing.T) {
			ranks := start(t, pmi.NewJob(3, false))
			from, to := ranks[0], ranks[1]
			t.Run("exhausted", func(t *testing.T) {
				limit := testenv.LeaveDescriptors(t, left)
				s := from.reach(to).(*stream)
				from.until(t, func() bool { return from.failure != nil || s.fd >= 0 })
				to.until(t, func() bool { return true })
				if from.failure == nil {
					return
				}
				both := fmt.Sprint(from.failure, to.failure)
				if !strings.Contains(from.failure.Error(), "ulimit -n") || !strings.Contains(both, fmt.Sprintf(" %d descriptors", limit)) {
					t.Errorf("got %s", both)
				}
			})
			to.failure = nil
			talk(t, ranks[2], to) // it still listens
		})
	}
}

// A rank whose lock is held answers no dial, like one that is stopped.
func TestAPeerMayTakeLongerToAnswerThanAHost(t *testing.T) {
	ranks := start(t, pmi.NewJob(2, false))
	ranks[0].hostTimeout = 200 * time.Millisecond
	ranks[1].withLock(func() {
		ranks[0].reach(ranks[1])
		time.Sleep(3 * ranks[0].hostTimeout)
	})
	talk(t, ranks[0], ranks[1])
	fd := ranks[0].reach(ranks[1]).(*stream).fd
	if timeout := must(unix.GetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT)); timeout != 0 {
		t.Errorf("the connection would end after %d ms with a full buffer", timeout)
	}
}

// A listener whose queue is full drops connection requests, like a host that is down.
func TestASilentHostIsLost(t *testing.T) {
	ranks := start(t, pmi.NewJob(2, false))
	ranks[0].hostTimeout = 200 * time.Millisecond
	silent := must(net.Listen("tcp", "127.0.0.1:0")).(*net.TCPListener)
	defer silent.Close()
	_ = must(silent.SyscallConn()).Control(func(fd uintptr) { _ = unix.Listen(int(fd), 0) })
	defer must(net.Dial("tcp", silent.Addr().String())).Close()
	ranks[1].published = silent.Addr().String()
	ranks[0].reach(ranks[1])
	ranks[0].until(t, func() bool { return ranks[0].failure != nil })
	if !strings.Contains(ranks[0].failure.Error(), "no answer in 200ms") {
		t.Error(ranks[0].failure)
	}
}

func TestADiallerThatWasStoppedBeforeItsHelloDialsAgain(t *testing.T) {
	ranks := start(t, pmi.NewJob(2, false))
	dials := 0
	r := ranks[0].try(t.Context(), ranks[1].env.Self, netip.MustParseAddrPort(ranks[1].address()), func() {
		dials++
		if dials == 1 {
			time.Sleep(2 * deferSeconds * time.Second)
		}
	})
	if r.err != nil {
		t.Errorf("dial %d ended with %v", dials, r.err)
	}
}

// The stranger knows the protocol and the job's number, but not its secret.
func FuzzStrangersAreDropped(f *testing.F) {
	job := pmi.NewJob(2, false)
	job.ID = 1
	h := hello{Magic: magic, From: pmi.Proc{Job: 1}, To: pmi.Proc{Job: 1, Rank: 1}}
	f.Add([]byte("GET / HTTP/1.1\r\nHost: localhost\r\nAccept: text/html\r\n\r\n"))
	f.Add(append(must(binary.Append(nil, binary.LittleEndian, h)), make([]byte, 100)...))
	h.Magic[7]++ // another version
	f.Add(must(binary.Append(nil, binary.LittleEndian, h)))
	f.Fuzz(func(t *testing.T, data []byte) {
		ranks := start(t, job)
		conn := must(net.Dial("tcp", ranks[1].address())).(*net.TCPConn)
		defer conn.Close()
		_, _ = conn.Write(data) // the rank may hang up first
		_ = conn.CloseWrite()
		if answer, _ := io.ReadAll(conn); len(answer) > binary.Size(challenge{}) {
			t.Errorf("the stranger got %d bytes", len(answer))
		}
		talk(t, ranks[0], ranks[1])
	})
}

// A stream that a rank of the job garbles fails, and one that is only cut oddly reads the same.
func FuzzFramesReadTheSameHoweverTheyAreCut(f *testing.F) {
	f.Add(append(appendPrefix(append(appendPrefix(nil, btl.Header{}, 3), "abc"...), btl.Header{A: 1}, 0), 9), uint8(5))
	f.Add(appendPrefix(nil, btl.Header{}, maxFragment+1), uint8(0))
	f.Fuzz(func(t *testing.T, data []byte, step uint8) {
		read := func(step int) string {
			ranks := start(t, pmi.NewJob(2, false))
			talk(t, ranks[0], ranks[1])
			from, to := ranks[0].reach(ranks[1]).(*stream), ranks[1]
			for rest := data; len(rest) > 0 && to.failure == nil; rest = rest[min(step, len(rest)):] {
				must(send(from.fd, rest[:min(step, len(rest))], nil))
				to.until(t, func() bool { return true })
			}
			ranks[0].withLock(from.close)
			to.until(t, func() bool { return to.failure != nil })
			return fmt.Sprintf("%q %v", to.packets, to.failure)
		}
		if data = data[:min(len(data), 400)]; read(len(data)) != read(int(step)+1) {
			t.Errorf("%x reads differently in pieces of %d", data, int(step)+1)
		}
	})
}

func TestAddressesFollowTheParameters(t *testing.T) {
	var all []hostAddress
	for _, entry := range []string{"lo 127.0.0.1/8", "lo ::1/128", "eth0 10.1.0.5/16", "eth0 fd01::5/64", "docker0 172.17.0.1/16"} {
		name, prefix, _ := strings.Cut(entry, " ")
		all = append(all, hostAddress{name, netip.MustParsePrefix(prefix)})
	}
	for _, c := range []struct{ params, oneHost, several string }{
		{"", "[127.0.0.1/8]", "[10.1.0.5/16 fd01::5/64 172.17.0.1/16]"},
		{"if_exclude=docker0", "[127.0.0.1/8]", "[10.1.0.5/16 fd01::5/64]"},
		{"if_exclude=lo,10.0.0.0/8", "[fd01::5/64]", "[fd01::5/64 172.17.0.1/16]"},
		{"if_include=eth0 disable_family=6", "[10.1.0.5/16]", "[10.1.0.5/16]"},
		{"disable_family=4", "[::1/128]", "[fd01::5/64]"},
		{"if_include=lo", "[127.0.0.1/8]", "[127.0.0.1/8]"},
	} {
		params := load(strings.Fields(c.params)...)
		one, several := fmt.Sprint(must(chooseAddresses(all, params, true))), fmt.Sprint(must(chooseAddresses(all, params, false)))
		if one != c.oneHost || several != c.several {
			t.Errorf("%q: got %s on one host and %s on several", c.params, one, several)
		}
	}
}

func TestOnlyAFamilyCanBeDisabled(t *testing.T) {
	frameworks := []*param.Framework{param.Base, param.NewFramework(btl.Name, []*btl.Component{Component})}
	_, err := param.Load(frameworks, []string{param.EnvPrefix + "mca_base_param_files=none", param.EnvPrefix + "btl_tcp_disable_family=5"})
	if err == nil || !strings.Contains(err.Error(), "it must be 4, 6, or 0") {
		t.Errorf("got %v", err)
	}
}

func TestAddressesThatThisHostSharesAreTriedLast(t *testing.T) {
	own := []netip.Prefix{netip.MustParsePrefix("172.17.0.1/16"), netip.MustParsePrefix("10.1.0.5/16")}
	got := fmt.Sprint(likeliestFirst("172.17.0.1:1 [fd02::6]:2 nonsense 10.1.0.6:3", own))
	if want := "[10.1.0.6:3 [fd02::6]:2 172.17.0.1:1]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
