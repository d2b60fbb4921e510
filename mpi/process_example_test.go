package mpi_test

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/covey-mpi/covey/mpi"
)

// A program that starts four more copies of itself, and adds up their answers.
func ExampleComm_Spawn() {
	mpi.Main(func(world *mpi.Comm) error {
		if parent := world.Parent(); parent != nil {
			if err := mpi.Send(parent, []int{world.Rank()}, 0, 0); err != nil {
				return err
			}
			return parent.Disconnect()
		}
		workers, err := world.Spawn(context.Background(), 0, mpi.Command{Path: os.Args[0], Ranks: 4})
		if err != nil {
			return err
		}
		if world.Rank() == 0 {
			sum, answer := 0, []int{0}
			for range workers.RemoteSize() {
				if _, err := mpi.Recv(workers, answer, mpi.AnySource, 0); err != nil {
					return err
				}
				sum += answer[0]
			}
			fmt.Println(sum)
		}
		return workers.Disconnect()
	})
}

// Run it as two jobs, the first with the argument "server". They find each other by the name of a service.
func ExampleComm_Accept() {
	mpi.Main(func(world *mpi.Comm) (err error) {
		ctx := context.Background()
		var other *mpi.Comm
		if slices.Contains(os.Args, "server") {
			var port *mpi.Port
			if world.Rank() == 0 {
				port, err = world.OpenPort()
				if err != nil {
					return err
				}
				defer port.Close()
				if err := port.Publish("ocean"); err != nil {
					return err
				}
			}
			other, err = world.Accept(ctx, 0, port)
		} else {
			var name string
			name, err = world.Lookup("ocean")
			if err != nil {
				return err
			}
			other, err = world.Connect(ctx, 0, name)
		}
		if err != nil {
			return err
		}
		fmt.Println("the other job has", other.RemoteSize(), "ranks")
		return other.Disconnect()
	})
}
