package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/covey-mpi/covey/mpi"
	"github.com/covey-mpi/covey/mpi/mpitest"
)

// A program passes the same function to mpi.Main.
func ExampleSend() {
	type point struct{ X, Y float64 }
	err := mpitest.Job(2, func(world *mpi.Comm) error {
		if world.Rank() == 0 {
			return mpi.Send(world, []point{{1, 2}, {3, 4}}, 1, 7)
		}
		points := make([]point, 10)
		status, err := mpi.Recv(world, points, mpi.AnySource, mpi.AnyTag)
		fmt.Println(points[:status.Count], "from rank", status.Source, "with tag", status.Tag)
		return err
	})
	fmt.Println(err)
	// Output:
	// [{1 2} {3 4}] from rank 0 with tag 7
	// <nil>
}

func ExampleRecvNew() {
	err := mpitest.Job(2, func(world *mpi.Comm) error {
		if world.Rank() == 1 {
			return mpi.Send(world, []byte("a message of any length"), 0, 0)
		}
		text, _, err := mpi.RecvNew[byte](world, 1, 0)
		fmt.Printf("%s\n", text)
		return err
	})
	fmt.Println(err)
	// Output:
	// a message of any length
	// <nil>
}

// Each rank passes its value to the next in a ring.
func ExampleSendrecv() {
	err := mpitest.Job(4, func(world *mpi.Comm) error {
		rank, size := world.Rank(), world.Size()
		value := []int{10 * rank}
		_, err := mpi.Sendrecv(world, value, (rank+1)%size, 0, value, (rank+size-1)%size, 0)
		if rank == 0 {
			fmt.Println(value)
		}
		return err
	})
	fmt.Println(err)
	// Output:
	// [30]
	// <nil>
}

// Rank 0 takes results in whatever order they come.
func ExampleWaitAny() {
	err := mpitest.Job(4, func(world *mpi.Comm) (err error) {
		if rank := world.Rank(); rank != 0 {
			return mpi.Send(world, []int{rank * rank}, 0, 0)
		}
		results, requests := make([]int, world.Size()), make([]mpi.Request, world.Size())
		for rank := 1; rank < world.Size(); rank++ {
			if requests[rank], err = mpi.Irecv(world, results[rank:rank+1], rank, 0); err != nil {
				return err
			}
		}
		for total := 0; ; {
			rank, _, err := mpi.WaitAny(requests...)
			if rank < 0 || err != nil {
				fmt.Println(total)
				return err
			}
			total += results[rank]
		}
	})
	fmt.Println(err)
	// Output:
	// 14
	// <nil>
}

// A receive is given up when nothing comes in time.
func ExampleRequest_WaitContext() {
	err := mpitest.Job(1, func(world *mpi.Comm) error {
		request, err := mpi.Irecv(world, make([]int, 1), mpi.AnySource, 0)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(context.Background(), time.Millisecond)
		defer cancel()
		if _, err := request.WaitContext(ctx); !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
		if err := request.Cancel(); err != nil {
			return err
		}
		status, err := request.Wait()
		fmt.Println("cancelled:", status.Cancelled)
		return err
	})
	fmt.Println(err)
	// Output:
	// cancelled: true
	// <nil>
}

// The receiver looks at a message's tag before it chooses the type to receive.
func ExampleComm_Mprobe() {
	const wordTag, numbersTag = 0, 1
	onRanks(2, func(world *mpi.Comm) error {
		if world.Rank() == 1 {
			return mpi.Send(world, []int{2, 3, 5}, 0, numbersTag)
		}
		message, err := world.Mprobe(mpi.AnySource, mpi.AnyTag)
		if err != nil {
			return err
		}
		if message.Status.Tag == wordTag {
			word, _, err := mpi.Mrecv[byte](message)
			fmt.Println(string(word))
			return err
		}
		numbers, _, err := mpi.Mrecv[int](message)
		fmt.Println(numbers)
		return err
	})
	// Output: [2 3 5]
}

func ExampleComm_Stats() {
	onRanks(2, func(world *mpi.Comm) error {
		if world.Rank() == 1 {
			_, _, err := mpi.RecvNew[int32](world, 0, 0)
			return err
		}
		before := world.Stats()
		err := mpi.Send(world, []int32{1, 2, 3}, 1, 0)
		fmt.Println(world.Stats().BytesSent-before.BytesSent, "bytes")
		return err
	})
	// Output: 12 bytes
}
