package pmi

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/rte/hwtopo"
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

// Launchers describe a job in different ways, and none gives a secret. So each rank publishes a
// rankInfo, and rank 0 reads them all and publishes a jobMap.
type (
	rankInfo struct {
		Protocol, Format string
		Host             string // the same for ranks that can reach each other's local sockets
		CPUs             string
		Quota            int
		Session          bool `json:",omitempty"` // the rank has taken its job's ID from the launcher's name for it
	}
	jobMap struct {
		Job            Job
		Oversubscribed []bool // by host
	}
)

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

func (c *external) exchangeJobMap() error {
	mine, err := ownRankInfo(c.session)
	if err != nil {
		return err
	}
	if err := c.publish("rank", mine); err != nil {
		return err
	}
	var m jobMap
	if c.self.Rank == 0 {
		m, err = c.mapJob(mine)
		if err == nil {
			err = c.publish("job", m)
		}
	} else {
		err = c.Fence()
		if err == nil {
			err = c.read(0, "job", &m)
		}
	}
	if err != nil {
		return err
	}
	c.job = m.Job
	c.job.Oversubscribed = c.job.AnyOversubscribed && m.Oversubscribed[c.job.HostOf(int(c.self.Rank))]
	return nil
}

func ownRankInfo(session bool) (rankInfo, error) {
	machine, err := hwtopo.Discover()
	return rankInfo{protocol, format(), HostIdentity(), hwtopo.FormatList(machine.CPUs.IDs()), machine.Quota, session}, err
}

// HostIdentity is the same for processes that can reach each other's local sockets.
func HostIdentity() string {
	// Any of these that a container hides is the same for all of its ranks.
	name, _ := os.Hostname()
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	network, _ := os.Readlink("/proc/self/ns/net")
	return fmt.Sprint(name, " ", string(boot), network)
}

// publish puts a value and passes the fence that makes it visible.
func (c *external) publish(key string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if err := c.Put(key, string(text)); err != nil {
		return err
	}
	return c.Fence()
}

func (c *external) read(rank int, key string, value any) error {
	text, err := c.service.Get(rank, key)
	if err == nil && json.Unmarshal([]byte(text), value) != nil {
		return fmt.Errorf("rank %d does not run on Covey", rank)
	}
	return err
}

// mapJob is rank 0's part: it reads every rank's rankInfo, and numbers their hosts.
func (c *external) mapJob(mine rankInfo) (jobMap, error) {
	type host struct {
		ranks, quota int
		cpus         map[int]bool
	}
	var hosts []*host
	numbers, hostOf := map[string]int{}, make([]int, c.size)
	m := jobMap{Job: NewJob(c.size, false)}
	for rank := range hostOf {
		var theirs rankInfo
		if err := c.read(rank, "rank", &theirs); err != nil {
			return jobMap{}, err
		}
		if theirs.Protocol != protocol {
			return jobMap{}, fmt.Errorf("rank 0 speaks %q and rank %d speaks %q", protocol, rank, theirs.Protocol)
		}
		if err := CheckFormats(0, mine.Format, rank, theirs.Format); err != nil {
			return jobMap{}, err
		}
		if theirs.Session {
			m.Job.ID = c.namedID()
		}
		if _, known := numbers[theirs.Host]; !known {
			numbers[theirs.Host], hosts = len(hosts), append(hosts, &host{quota: theirs.Quota, cpus: map[int]bool{}})
		}
		hostOf[rank] = numbers[theirs.Host]
		h := hosts[hostOf[rank]]
		h.ranks++
		cpus, _ := hwtopo.ParseList(theirs.CPUs) // FormatList wrote it
		for _, id := range cpus {
			h.cpus[id] = true
		}
	}
	m.Job.Placement = Place(hostOf)
	for _, h := range hosts {
		oversubscribed := h.ranks > min(len(h.cpus), h.quota)
		m.Oversubscribed, m.Job.AnyOversubscribed = append(m.Oversubscribed, oversubscribed), m.Job.AnyOversubscribed || oversubscribed
	}
	return m, nil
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

// abortWait is how long an aborting rank waits for its launcher.
const abortWait = 500 * time.Millisecond

// awaitReader waits until a pipe is empty, since launchers stop reading when they end a job.
func awaitReader(pipe *os.File) {
	for start := time.Now(); time.Since(start) < abortWait; time.Sleep(time.Millisecond) {
		if unread, err := unix.IoctlGetUint32(int(pipe.Fd()), unix.TIOCINQ); err != nil || unread == 0 {
			return
		}
	}
}
