package main

import (
	"context"
	"os"

	"github.com/covey-mpi/covey/mpi"
)

// nextHost returns the name of the host on which the next rank runs.
func nextHost(ctx context.Context, world *mpi.Comm) (string, error) {
	const tag = 0
	rank, size := world.Rank(), world.Size()
	own, err := os.Hostname()
	if err != nil {
		return "", err
	}
	send, err := mpi.IsendValue(world, own, (rank+size-1)%size, tag)
	if err != nil {
		return "", err
	}
	next, _, err := mpi.RecvValue[string](ctx, world, (rank+1)%size, tag)
	if err != nil {
		return "", err
	}
	_, err = send.WaitContext(ctx)
	return next, err
}
