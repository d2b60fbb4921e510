//go:build linux && !portable

package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/covey-mpi/covey/mpi"
	"github.com/covey-mpi/covey/mpi/mpitest"
)

// party is one of two jobs that meet at a port.
type party struct {
	ranks  int
	params []string
	f      func(world, other *mpi.Comm) error
}

// connected runs two jobs, which connect several times, and returns the error of each.
func connected(ctx context.Context, rounds int, server, client party) (serverErr, clientErr error) {
	names := make(chan string, 1)
	run := func(s party, meet func(world *mpi.Comm) (*mpi.Comm, error)) error {
		return mpitest.Job(s.ranks, func(world *mpi.Comm) error {
			for range rounds {
				other, err := meet(world)
				if err == nil {
					err = s.f(world, other)
				}
				if err != nil {
					return err
				}
			}
			return nil
		}, s.params...)
	}
	var jobs sync.WaitGroup
	jobs.Go(func() {
		serverErr = run(server, func(world *mpi.Comm) (*mpi.Comm, error) {
			if world.Rank() != 0 {
				return world.Accept(ctx, 0, nil)
			}
			port, err := world.OpenPort()
			if err != nil {
				return nil, err
			}
			defer port.Close()
			names <- port.Name()
			return world.Accept(ctx, 0, port)
		})
	})
	clientErr = run(client, func(world *mpi.Comm) (*mpi.Comm, error) {
		if root := world.Size() - 1; world.Rank() != root {
			return world.Connect(ctx, root, "")
		}
		return world.Connect(ctx, world.Rank(), <-names)
	})
	jobs.Wait()
	return serverErr, clientErr
}

var onlyTCP = []string{"btl=self,tcp"}

// shuffle has every rank send every other a block, whose length both work out from a seed.
func shuffle(_, other *mpi.Comm) error {
	all, err := other.Merge(false)
	if err != nil {
		return err
	}
	block := func(from, to int) []int32 {
		random := rand.New(rand.NewPCG(uint64(from), uint64(to)))
		return slices.Repeat([]int32{random.Int32()}, random.IntN(1<<random.IntN(18)))
	}
	for step := range all.Size() {
		to, from := (all.Rank()+step)%all.Size(), (all.Rank()+all.Size()-step)%all.Size()
		want := block(from, all.Rank())
		got := make([]int32, len(want))
		if _, err := mpi.Sendrecv(all, block(all.Rank(), to), to, step, got, mpi.AnySource, step); err != nil {
			return err
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("the block from %d is wrong", from)
		}
	}
	return errors.Join(all.Free(), other.Disconnect())
}

func TestJobsConnectAgainAndAgainOverAnyTransports(t *testing.T) {
	for name, params := range map[string][2][]string{"sm": {}, "tcp": {onlyTCP, onlyTCP}, "mixed": {nil, onlyTCP}} {
		t.Run(name, func(t *testing.T) {
			if err := errors.Join(connected(t.Context(), 4, party{2, params[0], shuffle}, party{3, params[1], shuffle})); err != nil {
				t.Fatal(err)
			}
		})
	}
}

func TestReceiveFromAJobThatFailsEndsInAnError(t *testing.T) {
	for _, params := range [][]string{nil, onlyTCP} {
		for _, source := range []int{1, mpi.AnySource} {
			wait := func(_, other *mpi.Comm) error {
				_, err := mpi.Recv(other, []byte{0}, source, 0)
				return err
			}
			fail := func(world, _ *mpi.Comm) error { return errors.Join(world.Barrier(), errors.New("out of luck")) }
			if err, _ := connected(t.Context(), 1, party{1, params, wait}, party{2, params, fail}); !errors.Is(err, mpi.ErrProcAborted) {
				t.Errorf("from %d with %v, the receive ended with %v", source, params, err)
			}
		}
	}
}

func TestWildcardReceiveOutlastsWorkersThatHaveFinished(t *testing.T) {
	const workers = 4
	for _, params := range [][]string{nil, onlyTCP} {
		turns := make([]chan struct{}, workers)
		for i := range turns {
			turns[i] = make(chan struct{})
		}
		collect := func(_, other *mpi.Comm) error {
			for i, turn := range turns {
				close(turn)
				if status, err := mpi.Recv(other, []byte{0}, mpi.AnySource, 0); err != nil || status.Source != i {
					return fmt.Errorf("message %d came from %d: %w", i, status.Source, err)
				}
				if _, err := mpi.Recv(other, []byte{0}, i, 0); err == nil || !strings.Contains(err.Error(), "it has finalized") {
					return fmt.Errorf("a second message from %d: %w", i, err)
				}
			}
			return nil
		}
		work := func(world, other *mpi.Comm) error {
			<-turns[world.Rank()]
			return mpi.Send(other, []byte{1}, 0, 0)
		}
		if err := errors.Join(connected(t.Context(), 1, party{1, params, collect}, party{workers, params, work})); err != nil {
			t.Error(err)
		}
	}
}

func TestJobsThatCannotWorkTogetherAreBothTold(t *testing.T) {
	for param, want := range map[string]string{"coll=basic": "coll=basic", "btl=self": "add tcp", "mpi_comm_gather_limit=1": "gather_limit=1"} {
		serverErr, clientErr := connected(t.Context(), 1, party{2, nil, shuffle}, party{1, []string{param}, shuffle})
		if !strings.Contains(fmt.Sprint(serverErr), want) || !strings.Contains(fmt.Sprint(clientErr), want) {
			t.Errorf("with %s, the errors are %v and %v", param, serverErr, clientErr)
		}
	}
}

func TestRootsContextEndsAnAcceptOnEveryRank(t *testing.T) {
	mpitest.Run(t, 3, func(world *mpi.Comm) error {
		port, err := world.OpenPort()
		if err != nil {
			return err
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		if world.Rank() == 1 {
			go cancel()
		}
		if _, err = world.Accept(ctx, 1, port); !errors.Is(err, mpi.ErrPort) || world.Rank() == 1 && !errors.Is(err, context.Canceled) {
			return fmt.Errorf("the accept ended with %w", err)
		}
		return port.Close()
	})
}

func TestJoinMakesAnIntercommunicatorOfAConnection(t *testing.T) {
	a, b := net.Pipe()
	var jobs sync.WaitGroup
	for _, conn := range []net.Conn{a, b} {
		jobs.Go(func() {
			if err := mpitest.Job(1, func(world *mpi.Comm) error {
				other, err := world.Join(conn)
				if err != nil {
					return err
				}
				return shuffle(world, other)
			}); err != nil {
				t.Error(err)
			}
		})
	}
	jobs.Wait()
}

func TestDynamicsCanBeTurnedOff(t *testing.T) {
	mpitest.Run(t, 2, func(world *mpi.Comm) error {
		second := func(_ any, err error) error { return err }
		for i, err := range []error{
			second(world.Spawn(t.Context(), 0, mpi.Command{Path: "true"})), second(world.OpenPort()), second(world.Lookup("service")),
			second(world.Accept(t.Context(), 0, nil)), second(world.Connect(t.Context(), 0, "")), second(world.Join(nil)),
		} {
			if !strings.Contains(fmt.Sprint(err), "mpi_dynamics_enabled is false") {
				return fmt.Errorf("call %d returned %w", i, err)
			}
		}
		return nil
	}, "mpi_dynamics_enabled=0")
}
