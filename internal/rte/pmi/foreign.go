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

// service is the little that Covey needs of another launcher, whichever protocol it speaks.
type service = pmix.Client

// foreign is the client of a rank that another launcher started.
type foreign struct {
	service
	self    Proc
	size    int
	session bool
	agreed  sync.Once // it sets job
	job     Job
	left    atomic.Bool
}

// Launchers describe a job in different ways, and none gives a secret. So each rank publishes a
// card, and rank 0 reads them all and publishes a charter.
type (
	card struct {
		Protocol, Format string
		Host             string // the same for ranks that can reach each other's local sockets
		CPUs             string
		Quota            int
		Session          bool `json:",omitempty"` // the rank has taken its job's ID from the launcher's name for it
	}
	charter struct {
		Job            Job
		Oversubscribed []bool // by host
	}
)

// joinForeign leaves the ranks' agreement for later in a session, whose groups need the job's ID at once.
func joinForeign(s service, session bool) Client {
	rank, size := s.Place()
	c := &foreign{service: s, self: Proc{Rank: uint32(rank)}, size: size, session: session}
	if session {
		c.self.Job = c.namedID()
	} else {
		c.self.Job = c.Job().ID
	}
	return c
}

func (c *foreign) namedID() uint32 { return crc32.ChecksumIEEE([]byte(c.Name()))%math.MaxInt32 + 1 }

// Job ends the job if the ranks cannot agree on it.
func (c *foreign) Job() Job {
	c.agreed.Do(func() {
		if err := c.agree(); err != nil {
			c.Abort(1, "could not join the job: "+err.Error())
		}
	})
	return c.job
}

func (c *foreign) agree() error {
	mine, err := myCard(c.session)
	if err != nil {
		return err
	}
	if err := c.publish("card", mine); err != nil {
		return err
	}
	var ch charter
	if c.self.Rank == 0 {
		if ch, err = c.draft(mine); err == nil {
			err = c.publish("charter", ch)
		}
	} else if err = c.Fence(); err == nil {
		err = c.read(0, "charter", &ch)
	}
	if err != nil {
		return err
	}
	c.job = ch.Job
	c.job.Oversubscribed = c.job.AnyOversubscribed && ch.Oversubscribed[c.job.HostOf(int(c.self.Rank))]
	return nil
}

func myCard(session bool) (card, error) {
	machine, err := hwtopo.Discover()
	return card{protocol, format(), HostIdentity(), hwtopo.FormatList(machine.CPUs.IDs()), machine.Quota, session}, err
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
func (c *foreign) publish(key string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if err := c.Put(key, string(text)); err != nil {
		return err
	}
	return c.Fence()
}

func (c *foreign) read(rank int, key string, value any) error {
	text, err := c.service.Get(rank, key)
	if err == nil && json.Unmarshal([]byte(text), value) != nil {
		return fmt.Errorf("rank %d does not run on Covey", rank)
	}
	return err
}

func (c *foreign) draft(mine card) (charter, error) {
	type host struct {
		ranks, quota int
		cpus         map[int]bool
	}
	var hosts []*host
	numbers, hostOf := map[string]int{}, make([]int, c.size)
	ch := charter{Job: NewJob(c.size, false)}
	for rank := range hostOf {
		var theirs card
		if err := c.read(rank, "card", &theirs); err != nil {
			return charter{}, err
		}
		if theirs.Protocol != protocol {
			return charter{}, fmt.Errorf("rank 0 speaks %q and rank %d speaks %q", protocol, rank, theirs.Protocol)
		}
		if err := CheckFormats(0, mine.Format, rank, theirs.Format); err != nil {
			return charter{}, err
		}
		if theirs.Session {
			ch.Job.ID = c.namedID()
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
	ch.Job.Placement = Place(hostOf)
	for _, h := range hosts {
		oversubscribed := h.ranks > min(len(h.cpus), h.quota)
		ch.Oversubscribed, ch.Job.AnyOversubscribed = append(ch.Oversubscribed, oversubscribed), ch.Job.AnyOversubscribed || oversubscribed
	}
	return ch, nil
}

func (c *foreign) Self() Proc { return c.self }
func (c *foreign) Size() int  { return c.size }

func (c *foreign) Get(peer Proc, key string) (string, error) {
	return c.service.Get(int(peer.Rank), key)
}

func (c *foreign) Finalize() error {
	if c.left.Swap(true) {
		return nil
	}
	return c.service.Finalize()
}

func (c *foreign) Resume() error {
	if c.left.Load() {
		return errors.New("this launcher lets no process start MPI again once it has finalized; use Covey's mpirun")
	}
	return nil
}

func (c *foreign) Abort(status int, reason string) {
	lastWords(int(c.self.Rank), reason)
	if !c.left.Load() {
		awaitReader(os.Stderr)
		c.service.Abort(status)
		time.Sleep(patience) // the launcher should hear this before peers report that they have lost this rank
	}
	os.Exit(status)
}

// patience is how long an aborting rank waits for its launcher.
const patience = 500 * time.Millisecond

// awaitReader waits until a pipe is empty, since launchers stop reading when they end a job.
func awaitReader(pipe *os.File) {
	for start := time.Now(); time.Since(start) < patience; time.Sleep(time.Millisecond) {
		if unread, err := unix.IoctlGetUint32(int(pipe.Fd()), unix.TIOCINQ); err != nil || unread == 0 {
			return
		}
	}
}
