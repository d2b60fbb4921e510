// Rank is the MPI program of mpirun's tests.
//
//	rank                  checks messages between all ranks, and prints who it is
//	rank everyone         sends a number straight to each rank
//	rank bulk             broadcasts a long block, and gathers it on every rank
//	rank pattern TEXT     exchanges messages of many lengths that repeat a text
//	rank wait             writes its process id to pid.RANK, and waits for ever
//	rank deadlock         waits for the next rank, as all do
//	rank connections N    passes a message round a ring, and checks that it has N over tcp
//	rank outlive          shrinks the world, and then does as with no argument
//	rank endure|replace   works until it has recovered from a loss, and then does the same
//	rank HOW R            has rank R fail as the others wait: see fail
//
// The function otherJobs lists the modes that involve other jobs.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/covey-mpi/covey/mpi"
)

func main() {
	mode, number := "", 0
	if len(os.Args) > 1 {
		mode = os.Args[1]
		number, _ = strconv.Atoi(os.Args[len(os.Args)-1])
	}
	mpi.Main(func(world *mpi.Comm) error {
		if known, err := otherJobs(world, mode, os.Args[min(2, len(os.Args)):]); known {
			return err
		}
		switch mode {
		case "":
			return greet(world)
		case "outlive":
			survivors, err := world.Shrink()
			if err != nil {
				return err
			}
			return greet(survivors)
		case "endure", "replace":
			return endure(world, mode == "replace")
		case "everyone":
			return everyone(world)
		case "bulk":
			return bulk(world)
		case "pattern":
			return pattern(world, os.Args[2])
		case "deadlock":
			return deadlock(world)
		case "connections":
			return countConnections(world, number)
		}
		if err := exchange(world); err != nil {
			return err
		}
		if mode != "wait" && world.Rank() == number {
			return fail(world, mode)
		}
		if err := writePID(world); err != nil {
			return err
		}
		return poll(world)
	})
	if mode == "checkpoint" {
		fmt.Println("saved")
	}
}

func writePID(world *mpi.Comm) error {
	return os.WriteFile(fmt.Sprint("pid.", world.Rank()), fmt.Appendln(nil, os.Getpid()), 0o666)
}

func checkpoint(world *mpi.Comm) error {
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, syscall.SIGTERM)
	if err := writePID(world); err != nil {
		return err
	}
	<-asked
	time.Sleep(time.Second)
	if err := exchange(world); err != nil {
		return err
	}
	return os.WriteFile(fmt.Sprint("saved.", world.Rank()), nil, 0o666)
}

// poll waits for a message that never comes, in a way that mpirun cannot know to be a deadlock.
func poll(world *mpi.Comm) error {
	request, err := mpi.Irecv(world, []int32{0}, mpi.AnySource, 0)
	for done := false; !done && err == nil; time.Sleep(20 * time.Millisecond) {
		_, done, err = request.Test()
	}
	return err
}

// deadlock has each rank wait for the next.
func deadlock(world *mpi.Comm) error {
	if err := exchange(world); err != nil {
		return err
	}
	_, err := mpi.Recv(world, []int32{0}, (world.Rank()+1)%world.Size(), 0)
	return err
}

func greet(world *mpi.Comm) error {
	if err := exchange(world); err != nil {
		return err
	}
	host, err := os.Hostname()
	fmt.Printf("rank %d of %d on %s\n", world.Rank(), world.Size(), host)
	return err
}

// exchange sends each rank a block that is too long to go eagerly.
func exchange(world *mpi.Comm) error {
	const block = 20000
	var out, want []int32
	for peer := range world.Size() {
		out = append(out, slices.Repeat([]int32{int32(1000*world.Rank() + peer)}, block)...)
		want = append(want, slices.Repeat([]int32{int32(1000*peer + world.Rank())}, block)...)
	}
	in := make([]int32, len(out))
	if err := mpi.Alltoall(world, out, in); err != nil {
		return err
	}
	if !slices.Equal(in, want) {
		return errors.New("the all-to-all brought wrong data")
	}
	return world.Barrier()
}

func everyone(world *mpi.Comm) error {
	for peer := range world.Size() {
		if _, err := mpi.Isend(world, []int{world.Rank()}, peer, 0); err != nil {
			return err
		}
	}
	for peer := range world.Size() {
		got := []int{-1}
		if _, err := mpi.Recv(world, got, peer, 0); err != nil || got[0] != peer {
			return errors.Join(fmt.Errorf("rank %d sent %d", peer, got[0]), err)
		}
	}
	return world.Barrier()
}

func bulk(world *mpi.Comm) error {
	const length = 1 << 16
	data, all := slices.Repeat([]int32{int32(world.Rank())}, length), make([]int32, length*world.Size())
	if err := errors.Join(mpi.Bcast(world, data, 1), mpi.Allgather(world, data, all)); err != nil {
		return err
	}
	if slices.Min(all) != 1 || slices.Max(all) != 1 {
		return errors.New("the data is wrong")
	}
	return nil
}

func pattern(world *mpi.Comm, text string) error {
	for count := 1; count <= 1<<18; count *= 4 {
		out, in := []byte(strings.Repeat(text, count)), make([]byte, count*len(text))
		if _, err := mpi.Sendrecv(world, out, 1-world.Rank(), 0, in, 1-world.Rank(), 0); err != nil {
			return err
		}
		if !slices.Equal(in, out) {
			return errors.New("the data is wrong")
		}
	}
	return nil
}

func fail(world *mpi.Comm, how string) error {
	switch how {
	case "abort":
		world.Abort(7)
	case "exit":
		os.Exit(0)
	case "panic":
		panic("out of luck")
	case "kill":
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
	return errors.New("no way to go on")
}

func countConnections(world *mpi.Comm, want int) error {
	next, previous := (world.Rank()+1)%world.Size(), (world.Rank()+world.Size()-1)%world.Size()
	if _, err := mpi.Sendrecv(world, []byte{1}, next, 0, []byte{0}, previous, 0); err != nil {
		return err
	}
	// A handshake briefly holds more sockets, and goes on behind the program's back.
	for steady, start := 0, time.Now(); steady < 5; steady++ {
		time.Sleep(20 * time.Millisecond)
		if got := sockets("01"); got != want {
			steady = 0
			if time.Since(start) > time.Minute {
				return fmt.Errorf("it has %d connections, not %d", got, want)
			}
		}
	}
	fmt.Printf("listening on %d\n", sockets("0A"))
	return nil
}

// sockets counts the process's own tcp sockets that are in one of the kernel's states.
func sockets(state string) (count int) {
	own := map[string]bool{}
	fds, _ := os.ReadDir("/proc/self/fd")
	for _, fd := range fds {
		link, _ := os.Readlink("/proc/self/fd/" + fd.Name())
		own[link] = true
	}
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		text, _ := os.ReadFile(table)
		for line := range strings.Lines(string(text)) {
			if fields := strings.Fields(line); fields[3] == state && own["socket:["+fields[9]+"]"] {
				count++
			}
		}
	}
	return count
}
