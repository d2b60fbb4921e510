package pmi

import (
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/covey-mpi/covey/internal/rte/pmi/pmix"
)

// service is the little that Covey needs of another launcher, whether it speaks PMI-1 or PMIx.
type service = pmix.Client

// external is the client of a rank that another launcher started, such as srun or Hydra.
type external struct {
	service
	self      Proc
	size      int
	session   bool
	mapped    sync.Once // it sets job
	job       Job
	finalized atomic.Bool
}

// joinExternal returns the client of a rank. One that starts for a session may wait for no other, yet
// its groups need the job's ID, so it derives that from the job's name and gets the job map later.
func joinExternal(s service, session bool) Client {
	rank, size := s.Place()
	c := &external{service: s, self: Proc{Rank: uint32(rank)}, size: size, session: session}
	if session {
		c.self.Job = c.namedID()
	} else {
		c.self.Job = c.Job().ID
	}
	return c
}

func (c *external) namedID() uint32 { return crc32.ChecksumIEEE([]byte(c.Name()))%math.MaxInt32 + 1 }

// Job waits for the job map. It ends the job if the ranks cannot work together.
func (c *external) Job() Job {
	c.mapped.Do(func() {
		if err := c.exchangeJobMap(); err != nil {
			c.Abort(1, "could not join the job: "+err.Error())
		}
	})
	return c.job
}

// HostIdentity is the same for processes that can reach each other's local sockets.
func HostIdentity() string {
	// Any of these that a container hides is the same for all of its ranks.
	name, _ := os.Hostname()
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	network, _ := os.Readlink("/proc/self/ns/net")
	return fmt.Sprint(name, " ", string(boot), network)
}

func (c *external) Self() Proc { return c.self }
func (c *external) Size() int  { return c.size }

func (c *external) Get(peer Proc, key string) (string, error) {
	return c.service.Get(int(peer.Rank), key)
}

func (c *external) Finalize() error {
	if c.finalized.Swap(true) {
		return nil
	}
	return c.service.Finalize()
}

func (c *external) Resume() error {
	if c.finalized.Load() {
		return errors.New("this launcher lets no process start MPI again once it has finalized; use Covey's mpirun")
	}
	return nil
}

func (c *external) Abort(status int, reason string) {
	printAbort(int(c.self.Rank), reason)
	if !c.finalized.Load() {
		awaitReader(os.Stderr)
		c.service.Abort(status)
		time.Sleep(abortWait) // the launcher should hear this before peers report that they have lost this rank
	}
	os.Exit(status)
}

// Another launcher's job tolerates no loss.
func (*external) OnLoss(func(Proc))                {}
func (c *external) Quit(status int, reason string) { c.Abort(status, reason) }

// abortWait is how long an aborting rank waits for its launcher.
const abortWait = 500 * time.Millisecond
