package doctor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/covey-mpi/covey/internal/components/goapi"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/mpi"
)

const (
	short, long = 8, 1 << 20
	// Each size is timed for timingSpan, and for at least minTrips.
	timingSpan = 100 * time.Millisecond
	minTrips   = 5
)

const (
	tagName = iota
	tagEcho
	tagStop
)

// partners returns, for each host, its first rank other than 0.
func partners(world *mpi.Comm) (ranks []int) {
	job, seen := instance(world).Job(), map[int]bool{}
	for rank := 1; rank < world.Size(); rank++ {
		if host := job.HostOf(rank); !seen[host] {
			seen[host], ranks = true, append(ranks, rank)
		}
	}
	return ranks
}

func instance(world *mpi.Comm) *core.Instance { return goapi.ToCore(world).Instance() }

func pingPongs(world *mpi.Comm) error {
	ranks := partners(world)
	switch {
	case len(ranks) == 0:
		return errors.New("a ping-pong needs two ranks")
	case slices.Contains(ranks, world.Rank()):
		return echo(world)
	case world.Rank() != 0:
		return nil
	}
	for _, rank := range ranks {
		if err := pingPong(world, rank); err != nil {
			return fmt.Errorf("the ping-pong with rank %d: %w", rank, err)
		}
	}
	if instance(world).Job().OneHost() {
		fmt.Println("The job has one host, so no network was checked. Name others with --host or --hostfile.")
	}
	return nil
}

func echo(world *mpi.Comm) error {
	message := make([]byte, long)
	for {
		status, err := mpi.Recv(world, message, 0, mpi.AnyTag)
		switch {
		case err != nil || status.Tag == tagStop:
			return err
		case status.Tag == tagName:
			err = mpi.SendValue(world, hostname(), 0, tagName)
		default:
			err = mpi.Send(world, message[:status.Count], 0, tagEcho)
		}
		if err != nil {
			return err
		}
	}
}

func pingPong(world *mpi.Comm, rank int) error {
	if err := mpi.Send(world, []byte{}, rank, tagName); err != nil {
		return err
	}
	host, _, err := mpi.RecvValue[string](context.Background(), world, rank, tagName)
	if err != nil {
		return err
	}
	latency, err := oneWay(world, rank, short)
	if err != nil {
		return err
	}
	transfer, err := oneWay(world, rank, long)
	if err != nil {
		return err
	}
	fmt.Printf("%s to %s (rank %d) over %s: %.2f us for 8 bytes, %.0f MB/s for 1 MiB\n",
		hostname(), host, rank, transport(world, rank), latency.Seconds()*1e6, long/transfer.Seconds()/1e6)
	return mpi.Send(world, []byte{}, rank, tagStop)
}

// oneWay returns half of the median round trip, and checks each message that comes back.
func oneWay(world *mpi.Comm, rank, size int) (time.Duration, error) {
	out, in := make([]byte, size), make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(out) // it never fails
	var trips []time.Duration
	for begun := time.Now(); len(trips) < minTrips || time.Since(begun) < timingSpan; {
		out[0]++
		start := time.Now()
		if err := mpi.Send(world, out, rank, tagEcho); err != nil {
			return 0, err
		}
		if _, err := mpi.Recv(world, in, rank, tagEcho); err != nil {
			return 0, err
		}
		trips = append(trips, time.Since(start))
		if !bytes.Equal(in, out) {
			return 0, fmt.Errorf("a message of %d bytes came back changed, over %s", size, transport(world, rank))
		}
	}
	slices.Sort(trips)
	return trips[len(trips)/2] / 2, nil
}

func transport(world *mpi.Comm, rank int) string {
	in := instance(world)
	peer := in.World().Group().Proc(rank)
	in.Engine().Lock()
	defer in.Engine().Unlock()
	return in.PMLLocked().Transport(peer)
}
