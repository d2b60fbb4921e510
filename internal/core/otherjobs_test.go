//go:build linux && !portable

package core_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/components"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/group"
	"github.com/covey-mpi/covey/internal/mca/bml"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/test/localjob"
)

// line joins the leaders of a server and a client.
type line [2]chan []byte

const server, client = 0, 1

func newLine() line { return line{make(chan []byte, 1), make(chan []byte, 1)} }

// exchange calls after at the end of each exchange, without the lock.
func (l line) exchange(c *core.Comm, end int, after func()) core.LeaderExchange {
	return func(out []byte) (answer []byte, err error) {
		err = c.Instance().AwaitExternalLocked(func() error {
			l[end] <- out
			answer = <-l[1-end]
			if after(); len(answer) == 0 {
				return errs.New(errs.ProcFailed, "the other side has failed")
			}
			return nil
		})
		return answer, err
	}
}

func (l line) meet(c *core.Comm, end int) *core.Comm {
	return obtain(c.IntercommOver(0, l.exchange(c, end, func() {})))
}

func runJob(size int, params []string, f func(world *core.Comm) error) error {
	return localjob.Run(size, components.All(), params, func(in *core.Instance) error { return f(in.World()) })
}

// serveUntil keeps a rank in MPI, without a word to any peer, until a channel is closed.
func serveUntil(world *core.Comm, done <-chan struct{}) {
	in := world.Instance()
	in.Engine().Lock()
	defer in.Engine().Unlock()
	insist(in.AwaitExternalLocked(func() error {
		<-done
		return nil
	}))
}

func receiveError(c *core.Comm, source int) error {
	_, err := c.Recv(datatype.Buffer{}, source, 0)
	return err
}

var eachTransport = [][]string{nil, {"btl=self,tcp", "mpi_comm_gather_limit=1"}}

// The server uses no client until the whole job of those has gone.
func TestARankTellsTheEndOfAPeerThatItNeverUsed(t *testing.T) {
	whole := func(world *core.Comm) *core.Comm { return world }
	same := func(inter *core.Comm) *core.Comm { return inter }
	for name, c := range map[string]struct {
		params  []string // of the client
		side    func(world *core.Comm) *core.Comm
		keep    func(inter *core.Comm) *core.Comm // both jobs call it
		frees   bool                              // the client frees that
		crashes bool
	}{
		"finalized":     {side: whole, keep: same},
		"freed":         {side: whole, keep: same, frees: true},
		"crashed":       {side: whole, keep: same, crashes: true},
		"tolerant":      {side: whole, keep: same, params: []string{pmi.FaultTolerance.Name + "=1"}},
		"part of a job": {side: func(world *core.Comm) *core.Comm { return obtain(world.Cart([]int{4}, []bool{false})) }, keep: same},
		"a part outlasts a disconnect": {side: whole, frees: true, keep: func(inter *core.Comm) *core.Comm {
			part := obtain(inter.Split(min(inter.Rank(), 1), 0))
			insist(errors.Join(inter.Disconnect(), inter.Free()))
			return part
		}},
	} {
		for _, params := range eachTransport {
			t.Run(fmt.Sprint(name, params), func(t *testing.T) {
				l, met, gone := newLine(), sync.WaitGroup{}, make(chan struct{})
				met.Add(3)
				go func() {
					defer close(gone)
					err := runJob(5, append(c.params, params...), func(world *core.Comm) error {
						if side := c.side(world); side != nil {
							if kept := c.keep(l.meet(side, client)); c.frees {
								insist(kept.Free())
							}
						}
						if met.Wait(); c.crashes {
							return errors.New("out of luck")
						}
						return nil
					})
					if err != nil != c.crashes {
						t.Errorf("the client ended with %v", err)
					}
				}()
				if err := runJob(3, params, func(world *core.Comm) error {
					inter := c.keep(l.meet(world, server))
					met.Done()
					serveUntil(world, gone)
					for source := request.AnySource; source < inter.RemoteSize(); source = max(source+1, 0) {
						err := receiveError(inter, source)
						hold(err != nil && errors.Is(err, bml.ErrFinalized) != c.crashes, "a receive from %d ended with %v", source, err)
					}
					return nil
				}); err != nil {
					t.Error(err)
				}
				<-gone
			})
		}
	}
}

// Client 0 cannot finalize until each server rank has learnt that the other clients have. After that
// the server stays out of MPI, if it has heard from client 0 too.
func TestAReceiveEndsWhileThePeersJobGoesOn(t *testing.T) {
	for _, params := range eachTransport {
		l, gone := newLine(), make(chan struct{})
		go func() {
			defer close(gone)
			if err := runJob(4, params, func(world *core.Comm) error {
				inter := l.meet(world, client)
				for source := 0; world.Rank() == 0 && source < inter.RemoteSize(); source++ {
					insist(receiveError(inter, source))
				}
				return nil
			}); err != nil {
				t.Error(err)
			}
		}()
		if err := runJob(3, params, func(world *core.Comm) error {
			inter := l.meet(world, server)
			for source := 3; source >= 0; source-- {
				if source == 0 {
					insist(inter.Send(datatype.Buffer{}, 0, 0, core.Automatic))
				}
				err := receiveError(inter, source)
				hold(errors.Is(err, bml.ErrFinalized), "a receive from %d ended with %v", source, err)
			}
			<-gone
			return nil
		}); err != nil {
			t.Error(err)
		}
		<-gone
	}
}

// Server 1 is lost, and server 0 then makes a communicator with client 1.
func TestALossInThisJobIsNotTakenForThatOfTheSameRankInAnother(t *testing.T) {
	params, l, done := []string{pmi.FaultTolerance.Name + "=1"}, newLine(), make(chan error)
	pair := func(world *core.Comm, first, second pmi.Proc) error {
		_, err := world.Instance().FromGroup(new(group.Of([]pmi.Proc{first, second})), "pair", nil)
		return err
	}
	var met sync.WaitGroup
	met.Add(4)
	meet := func(world *core.Comm, end int) *core.Comm {
		defer met.Done()
		return l.meet(world, end)
	}
	go func() {
		done <- runJob(2, params, func(world *core.Comm) error {
			inter := meet(world, client)
			if world.Rank() == 0 {
				return nil
			}
			insist(receiveError(inter, 0))
			return pair(world, inter.PML().Peers.Proc(0), world.Instance().Proc())
		})
	}()
	err := runJob(2, params, func(world *core.Comm) error {
		inter := meet(world, server)
		if world.Rank() == 1 {
			met.Wait()
			world.Instance().Quit(0, "is out of luck")
		}
		hold(receiveError(world, 1) != nil, "server 1 is not lost")
		insist(inter.Send(datatype.Buffer{}, 1, 0, core.Automatic))
		return pair(world, world.Instance().Proc(), inter.PML().Peers.Proc(1))
	})
	if err := errors.Join(err, <-done); err != nil {
		t.Error(err)
	}
}

// The other leader must not wait for an exchange that never comes, or be left a message that it does not expect.
func TestASideThatFailsAfterAnyExchangeKeepsInStep(t *testing.T) {
	for _, params := range eachTransport {
		for last := range 5 {
			l, done := newLine(), make(chan error)
			go func() {
				done <- runJob(2, params, func(world *core.Comm) error {
					_, err := world.IntercommOver(0, l.exchange(world, server, func() {}))
					hold(err == nil || errors.Is(err, errs.ProcFailed), "the server got %v", err)
					return nil
				})
			}()
			err := runJob(3, params, func(world *core.Comm) error {
				side, exchanges := obtain(world.Dup()), 0
				_, err := side.IntercommOver(0, l.exchange(side, client, func() {
					if exchanges++; exchanges == last+1 {
						insist(side.Revoke())
					}
				}))
				hold(err == nil || errors.Is(err, errs.Revoked), "the client got %v", err)
				return nil
			})
			if err := errors.Join(err, <-done); err != nil || len(l[server])+len(l[client]) > 0 {
				t.Errorf("after exchange %d with %v: %v", last, params, err)
			}
		}
	}
}

func TestAServerOfLargeClientsDoesNotGrow(t *testing.T) {
	const clients = 400
	params, l := []string{"mpi_comm_gather_limit=1"}, newLine()
	use := func(inter *core.Comm, number int) {
		all := obtain(inter.Merge(false))
		hold(all.PML().Contexts == nil && inter.PML().Contexts == nil && all.Context() < 600, "client %d has the context %d", number, all.Context())
		insist(all.Free())
		if number%2 == 0 {
			insist(inter.Disconnect())
		}
		insist(inter.Free())
	}
	var jobs sync.WaitGroup
	jobs.Go(func() {
		for number := range clients {
			insist(runJob(2, params, func(world *core.Comm) error {
				use(l.meet(world, client), number)
				return nil
			}))
		}
	})
	if err := runJob(2, params, func(world *core.Comm) error {
		for number := range clients {
			use(l.meet(world, server), number)
			hold(world.Instance().Memberships() <= 1, "after client %d it has %d memberships", number, world.Instance().Memberships())
		}
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	jobs.Wait()
}
