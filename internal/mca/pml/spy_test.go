package pml_test

import (
	"errors"
	"os"
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/mpi"
)

// spy stands between ob1 and sm in a job of two ranks.
type spy struct {
	envs      [2]btl.Env
	gets      atomic.Int32
	refuseGet bool
	limited   atomic.Bool // rank 0 has room for only so many more packets
	room      atomic.Int32
}

func (s *spy) on(base setup) setup {
	base.wrap = func(inner *btl.Component) *btl.Component {
		if inner.Name != "sm" {
			return inner
		}
		outer := *inner
		outer.Open = func(env btl.Env) (btl.Module, error) {
			s.envs[env.Self.Rank] = env
			module, err := inner.Open(env)
			return spiedModule{module, s}, err
		}
		return &outer
	}
	return base
}

func (s *spy) engine(world *mpi.Comm) *progress.Engine { return s.envs[world.Rank()].Engine }

// limit has rank 0's sends refused after n more packets.
func (s *spy) limit(n int32) {
	s.room.Store(n)
	s.limited.Store(true)
}

func (s *spy) lift() {
	s.limited.Store(false)
	s.envs[0].Engine.Doorbell().Ring()
}

// cutOff tells a rank that the other has failed.
func (s *spy) cutOff(rank uint32) {
	env := s.envs[rank]
	env.Engine.Lock()
	defer env.Engine.Unlock()
	env.Failed(pmi.Proc{Job: env.Job.ID, Rank: 1 - rank}, errors.New("the test cut it off"))
}

type spiedModule struct {
	btl.Module
	spy *spy
}

func (m spiedModule) Reach(peer pmi.Proc, address string) (btl.Endpoint, error) {
	endpoint, err := m.Module.Reach(peer, address)
	spied := spiedEndpoint{endpoint.Sender, endpoint.SingleCopy, m.spy, peer}
	endpoint.Sender, endpoint.SingleCopy = spied, spied
	return endpoint, err
}

type spiedEndpoint struct {
	btl.Sender
	btl.SingleCopy
	spy  *spy
	peer pmi.Proc
}

func (e spiedEndpoint) Send(h btl.Header, payload []byte) bool {
	return (e.peer.Rank == 0 || !e.spy.limited.Load() || e.spy.room.Add(-1) >= 0) && e.Sender.Send(h, payload)
}

func (e spiedEndpoint) Copy(dst []byte, exposed uint64, offset int64) error {
	e.spy.gets.Add(1)
	if e.spy.refuseGet {
		return os.ErrPermission
	}
	return e.SingleCopy.Copy(dst, exposed, offset)
}
