// Go is stuck.c and healthy.c for goroutines, on two ranks.
package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/covey-mpi/covey/mpi"
)

type rank struct{ *mpi.Comm }

func check(err error) {
	if errors.Is(err, mpi.ErrProcAborted) { // mpirun ends the ranks one by one, and this one's turn is about to come
		time.Sleep(10 * time.Second)
	}
	if err != nil {
		panic(err)
	}
}

func (r rank) give() { check(mpi.Send(r.Comm, []byte{0}, 1-r.Rank(), 7)) }

func (r rank) take() {
	_, err := mpi.Recv(r.Comm, []byte{0}, 1-r.Rank(), 7) // @take
	check(err)
}

func (r rank) await(ctx context.Context) error {
	request, err := mpi.Irecv(r.Comm, []byte{0}, 1-r.Rank(), 7)
	check(err)
	_, err = request.WaitContext(ctx) // @await
	return err
}

func mayGo() bool {
	_, err := os.Stat("go")
	return err == nil
}

func (r rank) giveLater() {
	if mayGo() {
		r.give()
	} else {
		time.AfterFunc(300*time.Millisecond, r.giveLater)
	}
}

var stuck = map[string]func(rank){
	"ring":   rank.take,
	"select": func(r rank) { check(r.await(context.Background())) },
	"channel": func(r rank) {
		if r.Rank() == 0 && len(os.Args) == 2 {
			<-make(chan int) // @channel
		}
		if len(os.Args) == 2 {
			r.give() // rank 0 never takes it from the network
		}
		r.take()
	},
	"group": func(r rank) {
		var group sync.WaitGroup
		group.Go(r.take)
		group.Wait() // @group
	},
}

var healthy = map[string]func(rank){
	"timer": rank.giveLater,
	"goroutine": func(r rank) {
		go func() {
			for !mayGo() {
				time.Sleep(50 * time.Millisecond)
			}
			r.give()
		}()
	},
	"signal": func(r rank) {
		signals := make(chan os.Signal, 1)
		signal.Notify(signals, syscall.SIGUSR1)
		go func() {
			<-signals
			r.give()
		}()
	},
	"patient": func(r rank) {
		for !mayGo() {
			<-time.After(time.Second) // @patient
		}
		r.give()
	},
	"ticker": func(r rank) {
		go func() {
			for tick := time.Tick(time.Millisecond); !mayGo(); {
				<-tick
			}
			r.give()
		}()
	},
}

func main() {
	mpi.Main(func(world *mpi.Comm) error {
		r, name := rank{world}, os.Args[1]
		check(world.Barrier())
		switch {
		case stuck[name] != nil:
			if len(os.Args) > 2 {
				r.give()
			}
			stuck[name](r)
		case r.Rank() == 0:
			healthy[name](r)
			r.take()
		default:
			r.take()
			r.give()
		}
		return nil
	})
}
