package mpi

import "github.com/covey-mpi/covey/internal/base/errs"

// The classes of errors in a job that goes on without the ranks that it loses. Such a job is started
// with --with-ft ulfm. [Loop] has the usual way to recover.
var (
	ErrProcFailed error = errs.ProcFailed // the call depends on a rank that has been lost
	ErrRevoked    error = errs.Revoked    // a rank has called [Comm.Revoke]
)

// FaultTolerant reports whether the job goes on when it loses ranks.
func (c *Comm) FaultTolerant() bool { return c.inner.Instance().Job().FaultTolerant }

// Revoke makes the calls on c fail with [ErrRevoked] on all its ranks, those that are waiting included. Any one
// rank may call it, usually because a loss has made it give up on what the others are waiting for.
// Agree, Shrink, Failed, AckFailed and Free still work afterwards.
func (c *Comm) Revoke() error {
	defer c.enter("Revoke").Leave()
	return c.wrap("Revoke", c.inner.Revoke())
}

// Revoked reports whether this rank has heard that c is revoked.
func (c *Comm) Revoked() bool {
	revoked, _ := c.inner.Revoked() // one that is freed is not
	return revoked
}

// Agree reports whether every surviving rank gave true, or on an intercommunicator every one of the
// other side. It is collective, and all survivors get the same results whoever dies meanwhile.
// The error is [ErrProcFailed] if c has lost a rank that not all had acknowledged; the answer holds even then.
//
// If a context ends the wait, the vote still counts, and later calls of Agree and Shrink on c fail with [ErrComm].
func (c *Comm) Agree(vote bool) (bool, error) {
	var mine int32
	if vote {
		mine = 1
	}
	flag, err := c.agree(mine)
	return flag == 1, err
}

func (c *Comm) agree(mine int32) (int32, error) {
	return startRegardless(c.agreeing(), "Agree", func() (int32, error) {
		flag := mine
		err := c.inner.AgreeFlag(&flag)
		return flag, err
	})
}

// Shrink returns a communicator of the surviving ranks of c, in the same order. It is collective, and no
// loss makes it fail. [Comm.RanksIn] tells what has become of each rank.
func (c *Comm) Shrink() (*Comm, error) {
	fresh, err := startRegardless(c.agreeing(), "Shrink", c.inner.Shrink)
	return c.handle(fresh), err
}

// Failed returns the ranks that this one knows to be lost, in the order that it learnt of them. On an
// intercommunicator they are those of the other side.
func (c *Comm) Failed() ([]int, error) { return c.failed("Failed", c.inner.Whole().Size()) }

// failed returns the peers among the first losses, up to a number of them.
func (c *Comm) failed(call string, most int) (ranks []int, err error) {
	failed, _, err := c.inner.Failed()
	for _, proc := range failed.Procs()[:min(most, failed.Size())] {
		if rank := c.inner.RemoteGroup().Rank(proc); rank >= 0 {
			ranks = append(ranks, rank)
		}
	}
	return ranks, c.wrap(call, err)
}

// AckFailed acknowledges the losses that this rank knows of, and returns those ranks as [Comm.Failed] does.
// Until then a receive from [AnySource] that has no message fails, since a lost rank might have been its sender.
func (c *Comm) AckFailed() ([]int, error) {
	acked, err := c.inner.AckFailed(c.inner.Whole().Size())
	if err != nil {
		return nil, c.wrap("AckFailed", err)
	}
	return c.failed("AckFailed", acked)
}
