// Deferred has rank 1 leave through a deferred collective call while the others wait for a message.
// Its arguments name the call and the way of leaving.
package main

import (
	"errors"
	"log"
	"os"

	"github.com/covey-mpi/covey/mpi"
)

func main() { mpi.Main(run) }

func run(world *mpi.Comm) error {
	window, err := mpi.AllocateWindow[int](world, 1)
	if err != nil {
		return err
	}
	switch os.Args[1] {
	case "free":
		defer window.Free()
	case "fence":
		defer window.Fence()
	case "fatal":
		defer func() { log.Fatal(world.Barrier()) }()
	}
	return leave(world)
}

func leave(world *mpi.Comm) error {
	switch {
	case world.Rank() != 1:
		_, err := mpi.Recv(world, []int{0}, 1, 0)
		return err
	case os.Args[2] == "panic":
		panic("no input")
	case os.Args[2] == "error":
		return errors.New("no input")
	}
	return nil
}
