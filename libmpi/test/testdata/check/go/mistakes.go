// Each case is a faulty program and, unless faulty is set, its corrected twin. check_test.go
// describes the comments.
package main

import (
	"errors"
	"os"

	"github.com/covey-mpi/covey/mpi"
)

var (
	faulty = len(os.Args) > 2
	a, b   = make([]int32, 12), make([]int32, 12)
)

// choose returns the wrong value on one rank of the faulty program.
func choose[T any](w *mpi.Comm, rank int, wrong, right T) T {
	if faulty && w.Rank() == rank {
		return wrong
	}
	return right
}

// case kind: 3
// > Ranks are in different collective calls on one communicator:
// >   ranks 0, 2: mpi.Comm.Barrier at @barrier is called
// >   rank 1: mpi.Bcast at @bcast is called
func kind(w *mpi.Comm) error {
	if faulty && w.Rank() == 1 {
		return mpi.Bcast(w, a, 1) // @bcast
	}
	return w.Barrier() // @barrier
}

// case order: 2
// > Ranks are in different collective calls on one communicator:
// >   rank 0: mpi.Ibcast at @ibcast is called
// >   rank 1: mpi.Comm.Ibarrier at @ibarrier is called
func order(w *mpi.Comm) error {
	first := func() (mpi.Request, error) { return mpi.Ibcast(w, a, 0) } // @ibcast
	second := func() (mpi.Request, error) { return w.Ibarrier() }       // @ibarrier
	x, errX := choose(w, 1, second, first)()
	y, errY := choose(w, 1, first, second)()
	return errors.Join(errX, errY, mpi.WaitAll(x, y))
}

// case root: 3
// > Ranks give different roots to a collective call:
// >   ranks 0-1: mpi.Reduce at @root gives root 0
// >   rank 2: mpi.Reduce at @root gives root 1
func root(w *mpi.Comm) error {
	return mpi.Reduce(w, a, b, mpi.Sum, choose(w, 2, 1, 0)) // @root
}

// case operation: 3
// > Ranks give different operations to a reduction:
// >   rank 0: mpi.Allreduce at @op gives MPI_MAX
// >   ranks 1-2: mpi.Allreduce at @op gives MPI_SUM
func operation(w *mpi.Comm) error {
	return mpi.Allreduce(w, a, b, choose[mpi.Op[int32]](w, 0, mpi.Max, mpi.Sum)) // @op
}

// case size: 3
// > Ranks give different sizes to a collective call:
// >   rank 0: mpi.Bcast at @size sends 8 bytes of int32
// >   ranks 1-2: mpi.Bcast at @size receives 48 bytes of int32
func size(w *mpi.Comm) error {
	return mpi.Bcast(w, choose(w, 0, a[:2], a), 0) // @size
}

// case collectiveType: 2
// > Types do not match in a collective call:
// >   rank 0: mpi.Bcast at @floats sends float32
// >   rank 1: mpi.Bcast at @ints receives int32
func collectiveType(w *mpi.Comm) error {
	if faulty && w.Rank() == 0 {
		return mpi.Bcast(w, make([]float32, len(a)), 0) // @floats
	}
	return mpi.Bcast(w, a, 0) // @ints
}

type (
	record struct {
		ID     [2]int32
		Weight float32
	}
	triple struct{ X, Y, Z int32 }
)

// case messageType: 4
// > Types do not match between a send and its receive:
// >   ranks 0, 2: mpi.Send at @send sends main.record {2 x int32, float32}
// >   ranks 1, 3: mpi.RecvNew at @recv receives int32
func messageType(w *mpi.Comm) (err error) {
	for count := 1; count <= 3 && err == nil; count++ {
		switch {
		case w.Rank()%2 == 1:
			_, _, err = mpi.RecvNew[int32](w, mpi.AnySource, mpi.AnyTag) // @recv
		case faulty:
			err = mpi.Send(w, make([]record, count), w.Rank()+1, count) // @send
		default:
			err = mpi.Send(w, make([]triple, count), w.Rank()+1, count)
		}
	}
	return err
}

// case buffering: 2
// >   rank 0: mpi.Send at @first, a send to rank 1
// >   rank 1: mpi.Send at @first, a send to rank 0
// > it relies on buffering.
func buffering(w *mpi.Comm) error {
	other := 1 - w.Rank()
	if !faulty {
		_, err := mpi.Sendrecv(w, a, other, 0, b, other, 0)
		return err
	}
	errSend := mpi.Send(w, a, other, 0) // @first
	_, err := mpi.Recv(w, b, other, 0)
	return errors.Join(errSend, err)
}

// case changed: 2
// > A buffer was changed while a request owned it:
// >   rank 1: mpi.Iallreduce at @iallreduce starts the request
func changed(w *mpi.Comm) error {
	r, err := mpi.Iallreduce(w, a[:4], b[:4], mpi.Sum) // @iallreduce
	a[choose(w, 1, 3, 4)]++
	<-r.Done()
	a[0]++
	return err
}

// case reused: 2
// > A buffer was given to another call while a request owned it:
// >   rank 1: mpi.Isend at @isend starts the request, which reads the buffer
// >   rank 1: mpi.Recv at @into writes it
func reused(w *mpi.Comm) error {
	r, errSend := mpi.Isend(w, a[:4], 1-w.Rank(), 0)                 // @isend
	_, err := mpi.Recv(w, a[choose(w, 1, 3, 4):][:4], 1-w.Rank(), 0) // @into
	return errors.Join(errSend, err, mpi.WaitAll(r))
}

// case request: 2
// > A request was never completed or freed:
// >   ranks 0-1: mpi.Irecv at @forgotten starts it
func request(w *mpi.Comm) error {
	r, err := mpi.Irecv(w, a, mpi.AnySource, 0) // @forgotten
	if faulty {
		return err
	}
	return errors.Join(err, r.Cancel(), mpi.WaitAll(r))
}

// case message: 2
// > A message was never received:
// >   rank 1: mpi.Comm.Mprobe at @mprobe takes it
// > A message was never received:
// >   rank 0: mpi.SendValue at @value sends it
// >   rank 1: the program has no receive for it
func message(w *mpi.Comm) error {
	if w.Rank() == 0 {
		return errors.Join(mpi.Bsend(w, a, 1, 0), mpi.SendValue(w, "text", 1, 1)) // @value
	}
	m, err := w.Mprobe(0, 0) // @mprobe
	if faulty || err != nil {
		return err
	}
	_, _, err = mpi.Mrecv[int32](m)
	_, _, errValue := mpi.RecvNew[byte](w, 0, 1)
	return errors.Join(err, errValue)
}

// case handle: 3
// > Warning. A handle was never freed:
// >   ranks 0-2: mpi.Comm.Split at @split makes it
func handle(w *mpi.Comm) error {
	half, err := w.Split(w.Rank()%2, 0) // @split
	if faulty || err != nil {
		return err
	}
	return half.Free()
}

func main() {
	mpi.Main(map[string]func(*mpi.Comm) error{
		"kind": kind, "order": order, "root": root, "operation": operation, "size": size, "collectiveType": collectiveType,
		"messageType": messageType, "buffering": buffering, "changed": changed, "reused": reused, "request": request, "message": message, "handle": handle,
	}[os.Args[1]])
}
