package pml_test

import (
	"encoding/binary"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/covey-mpi/covey/internal/components"
	"github.com/covey-mpi/covey/internal/components/goapi"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/btl/btltest"
	"github.com/covey-mpi/covey/internal/mca/mtl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/test/localjob"
	"github.com/covey-mpi/covey/internal/test/testenv"
	"github.com/covey-mpi/covey/mpi"
)

// setup is one way to run a job.
type setup struct {
	name    string
	params  []string
	wrap    func(*btl.Component) *btl.Component // changes each transport, if set
	network func() *mtl.Component               // makes the only mtl of a job, if set

	twoHosts bool // the job pretends that its even ranks are on one host, and its odd ranks on another

	dropsExcess bool // nothing is stored of a message that is too long
}

// networks are the ways to run over cm that this build has.
var networks = []setup{
	inMemory("memory", mtl.Properties{TagBits: 64, MaxInject: 64, MaxMessage: 70_001, MarkBits: 24}),
	inMemory("memory-directed", mtl.Properties{TagBits: 48, Directed: true, MaxInject: 256, MaxMessage: 30_000, MarkBits: 24}),
}

var (
	overSM  = setup{name: "sm", params: []string{"btl=self,sm"}}
	overTCP = setup{name: "tcp", params: []string{"btl=self,tcp"}}
	// cramped makes credit, room and spinning run out all the time.
	cramped = []string{
		"pml_ob1_eager_credit=512k", "pml_ob1_get_delay_us=0", "mpi_spin_time_us=0", "mpi_yield_when_idle=0",
		"btl_sm_pool_size=16k", "btl_sm_fbox_max=1", "btl_sm_tune_for=amd", "btl_tcp_max_send_size=4k",
	}
)

func (s setup) with(name string, params ...string) setup {
	s.name += "-" + name
	s.params = append(s.params[:len(s.params):len(s.params)], params...)
	return s
}

func (s setup) onTwoHosts() setup {
	s.name, s.twoHosts = s.name+"-hosts", true
	return s
}

// networksOnTwoHosts returns the networks on two hosts, but for libfabric's shm, which declines such a job.
func networksOnTwoHosts() (setups []setup) {
	for _, s := range networks {
		if s.name != "ofi-shm" {
			setups = append(setups, s.onTwoHosts())
		}
	}
	return setups
}

func (s setup) unreliable(seed uint64) setup {
	s = s.with("unreliable")
	s.wrap = func(c *btl.Component) *btl.Component { return btltest.Unreliable(c, seed) }
	return s
}

// run runs f on n ranks in this process. They wait as if each had a core, unless n is above 2.
func (s setup) run(t *testing.T, n int, f func(world *mpi.Comm)) {
	t.Helper()
	all := components.Load(localjob.Environ(s.params))
	for i, c := range all.BTL {
		if s.wrap != nil {
			all.BTL[i] = s.wrap(c)
		}
	}
	if s.network != nil {
		all.MTL = []*mtl.Component{s.network()}
	}
	hang := time.AfterFunc(testenv.Limit, func() { panic(t.Name() + " hangs") })
	defer hang.Stop()
	job := pmi.NewJob(n, n > 2)
	if s.twoHosts {
		job.Placement = pmi.Place([]int{0, 1})
	}
	err := localjob.RunJob(job, all, s.params, func(rank *core.Instance) error {
		f(goapi.Wrap[mpi.Comm](rank.World()))
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

var soak = flag.Uint64("seeds", 0, "run the random tests with this many seeds")

var over = flag.String("over", "", "run the random tests with these parameters, as NAME=VALUE separated by spaces, and not over sm and tcp")

// eachSeed runs f over every transport, plain and at its worst.
func eachSeed(t *testing.T, seeds uint64, f func(t *testing.T, s setup, seed uint64)) {
	setups := []setup{overSM, overTCP}
	if *over != "" {
		setups = []setup{{name: "chosen", params: strings.Fields(*over)}}
	}
	for seed := range max(seeds, *soak) {
		for _, s := range setups {
			if seed%2 == 1 {
				s = s.with("cramped", cramped...)
			}
			if seed%4 >= 2 {
				s = s.unreliable(seed)
			}
			t.Run(fmt.Sprintf("%s-%d", s.name, seed), func(t *testing.T) { f(t, s, seed) })
		}
		overCM := networks
		if seed%8 >= 4 || seeds < 8 && seed%4 >= 2 { // where the tests have a third rank
			overCM = networksOnTwoHosts()
		}
		for _, s := range overCM {
			if seed%2 == 1 {
				s = s.with("sleepy", "mpi_spin_time_us=0", "mpi_yield_when_idle=0")
			}
			if seed%4 < 2 && (seed < 2 || !testing.Short()) || s.twoHosts && seed%4 == 2 {
				t.Run(fmt.Sprintf("%s-%d", s.name, seed), func(t *testing.T) { f(t, s, seed) })
			}
		}
	}
}

// A panic on a rank ends its job, so these checks leave no other rank waiting.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func require(ok bool, format string, args ...any) {
	if !ok {
		panic(fmt.Sprintf(format, args...))
	}
}

const longest = 200 << 10

// counting holds the numbers from 0 as 4-byte words.
var counting = func() (b []byte) {
	for i := range uint32(1 << 20) {
		b = binary.LittleEndian.AppendUint32(b, i)
	}
	return b
}()

// content returns the bytes of a message. They start with its number, and no two words are alike.
func content(number, size int) []byte { return counting[4*number:][:size] }

// randomSize favours short messages, and the sizes at which the protocol changes.
func randomSize(random *rand.Rand) int {
	switch random.IntN(8) {
	case 0:
		return random.IntN(longest)
	case 1, 2:
		return 1<<(2+random.IntN(15)) + random.IntN(3) - 1
	default:
		return random.IntN(100)
	}
}

// envelope is that of a message, or with wildcards that of a receive.
type envelope struct{ source, tag int }

const tags = 3

func randomPattern(random *rand.Rand, ranks int) envelope {
	e := envelope{random.IntN(ranks), random.IntN(tags)}
	if random.IntN(3) == 0 {
		e.source = mpi.AnySource
	}
	if random.IntN(3) == 0 {
		e.tag = mpi.AnyTag
	}
	return e
}

func (e envelope) covers(message envelope) bool {
	return (e.source == mpi.AnySource || e.source == message.source) && (e.tag == mpi.AnyTag || e.tag == message.tag)
}
