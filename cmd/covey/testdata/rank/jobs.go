package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/covey-mpi/covey/mpi"
)

// otherJobs runs the modes that involve other jobs.
//
//	spawn N HOSTS PROGRAM ARG...  spawns N ranks, on a list of hosts or "-", and exchanges with them
//	child [MODE ARG...]           is such a rank: it prints who it is, disconnects and goes on in a mode
//	checkpoint                    writes pid.RANK, and after SIGTERM takes a second, exchanges and writes saved.RANK
//	die HOW                       is one that fails instead
//	survive HOW                   spawns one of those, prints the error, and then spawns a child
//	loop N                        spawns N jobs, and checks that the last half leaves nothing behind
//	serve SERVICE                 accepts a job at a port
//	call SERVICE                  connects to it
//	after FILE                    prints a line once there is a file
func otherJobs(world *mpi.Comm, mode string, args []string) (known bool, err error) {
	switch mode {
	case "spawn":
		return true, spawn(world, args)
	case "child":
		if err = meet(world, world.Parent(), nil); err == nil && len(args) > 0 {
			_, err = otherJobs(world, args[0], args[1:])
		}
		return true, err
	case "checkpoint":
		return true, checkpoint(world)
	case "die":
		return true, fail(world, args[0])
	case "survive":
		fmt.Println(spawn(world, []string{"1", "-", "rank", "die", args[0]}))
		return true, spawn(world, []string{"1", "-", "rank", "child"})
	case "loop":
		return true, loop(world, args[0])
	case "brief":
		return true, part(world.Parent(), args[0])
	case "serve":
		return true, serve(world, args[0])
	case "call":
		return true, call(world, args[0])
	case "after":
		err = eventually(func() error { return os.Remove(args[0]) })
		fmt.Println("still here")
		return true, err
	}
	return false, nil
}

func eventually(f func() error) error {
	for start := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		if err := f(); err == nil || time.Since(start) > time.Minute {
			return err
		}
	}
}

func spawn(world *mpi.Comm, args []string) error {
	command := mpi.Command{Path: args[2], Args: args[3:]}
	command.Ranks, _ = strconv.Atoi(args[0])
	if args[1] != "-" {
		command.Hosts = []string{args[1]}
	}
	children, err := world.Spawn(context.Background(), world.Size()-1, command)
	return meet(world, children, err)
}

func meet(world, other *mpi.Comm, err error) error {
	if err != nil {
		return err
	}
	all, err := other.Merge(false)
	if err != nil {
		return err
	}
	near, err := all.SplitByHost()
	if err != nil {
		return err
	}
	host, _ := os.Hostname()
	fmt.Printf("rank %d of %d on %s: %d in all, %d here, listening on %d\n", world.Rank(), world.Size(), host, all.Size(), near.Size(), sockets("0A"))
	return errors.Join(exchange(all), near.Free(), all.Free(), other.Disconnect())
}

func serve(world *mpi.Comm, service string) (err error) {
	var port *mpi.Port
	if world.Rank() == 0 {
		port, err = world.OpenPort()
		if err != nil {
			return err
		}
		defer port.Close()
		if err := port.Publish(service); err != nil {
			return err
		}
	}
	other, err := world.Accept(context.Background(), 0, port)
	return meet(world, other, err)
}

func call(world *mpi.Comm, service string) error {
	var name string
	if err := eventually(func() (err error) {
		name, err = world.Lookup(service)
		return err
	}); err != nil {
		return err
	}
	other, err := world.Connect(context.Background(), 0, name)
	return meet(world, other, err)
}

// part ends a short acquaintance, with a disconnect or, for an odd number, without.
func part(other *mpi.Comm, number string) error {
	if err := other.Barrier(); err != nil {
		return err
	}
	if n, _ := strconv.Atoi(number); n%2 == 1 {
		return other.Free()
	}
	return other.Disconnect()
}

func loop(world *mpi.Comm, text string) error {
	count, _ := strconv.Atoi(text)
	var before holdings
	for i := range count {
		if i == count/2 {
			before = measure()
		}
		children, err := world.Spawn(context.Background(), 0, mpi.Command{Path: "rank", Args: []string{"brief", strconv.Itoa(i)}, Ranks: 2})
		if err == nil {
			err = part(children, strconv.Itoa(i))
		}
		if err != nil {
			return err
		}
	}
	return eventually(func() error {
		_, _, err := world.Iprobe(mpi.AnySource, 0) // a rank hears of others' ends when it makes progress
		now := measure()
		if now.children > 0 || now.files > before.files || now.launcherFiles > before.launcherFiles || now.segments > before.segments ||
			now.goroutines > before.goroutines || now.heap > before.heap+128<<10 {
			return fmt.Errorf("half way it held %+v, and now %+v", before, now)
		}
		fmt.Printf("half way %+v, at the end %+v\n", before, now)
		return err
	})
}

type holdings struct{ files, launcherFiles, children, segments, goroutines, heap int }

func measure() (h holdings) {
	own, _ := os.ReadDir("/proc/self/fd")
	launcher, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", os.Getppid()))
	maps, _ := os.ReadFile("/proc/self/maps")
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", os.Getppid()))
	for _, thread := range threads {
		children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%s/children", os.Getppid(), thread.Name()))
		h.children += len(strings.Fields(string(children)))
	}
	size, _ := strconv.Atoi(os.Getenv("OMPI_COMM_WORLD_SIZE"))
	for range 3 { // pools and finalizers hold on to garbage for a cycle each
		runtime.GC()
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return holdings{
		len(own), len(launcher), h.children - size, strings.Count(string(maps), "covey-sm"),
		runtime.NumGoroutine(), int(memory.HeapAlloc),
	}
}
