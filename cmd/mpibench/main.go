// Mpibench times one pattern of the Go API. It is the twin of bench/mpibench.c, with the same
// arguments, cases and output, and goroutines for threads.
//
//	mpiexec -n RANKS mpibench CASE [BYTES [LINE_FILE]]
//
// Rank 0 prints one line per sample: microseconds per operation, then the core distance in
// nanoseconds before and after it (0 without LINE_FILE, a fresh file of 4096 zero bytes). Every
// case checks what it received, and fails on a wrong value.
package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"github.com/covey-mpi/covey/mpi"
)

const (
	window        = 64
	depth         = 4096
	threads       = 4
	faces         = 4
	samples       = 20
	pings         = 1000
	sampleSeconds = 0.008
)

type bench struct {
	world             *mpi.Comm
	rank, size, bytes int
	out, in           []byte
	comms             [threads]*mpi.Comm
	column            mpi.Buffer[float64]
	withHoles         bool
	allreduceInit     *mpi.Persistent
	counter           *mpi.Window[int64]
	counted           int64
	exposed           *mpi.Window[byte]
	requests          [depth]mpi.Request
	// Both ends of a message change each time. One untimed pass sets and checks every byte.
	everyByte bool
	line      []byte
	turn      int64
}

func main() { mpi.Main(run) }

func run(world *mpi.Comm) (err error) {
	args := slices.Concat(os.Args[1:], []string{"", "", ""})
	if args[0] == "startup" {
		return nil
	}
	b := &bench{world: world, rank: world.Rank(), size: world.Size(), bytes: 8}
	if args[1] != "" {
		b.bytes, err = strconv.Atoi(args[1])
		if err != nil || b.bytes < 1 {
			return fmt.Errorf("BYTES is %q, not a positive number", args[1])
		}
	}
	b.out, b.in = pages(b.bytes*max(b.size, window)), pages(b.bytes*max(b.size, window))
	if args[2] != "" {
		if err := b.mapLine(args[2]); err != nil {
			return err
		}
	}
	if args[0] == "idle" {
		b.idle()
		return nil
	}
	c, ok := cases[args[0]]
	if !ok {
		return fmt.Errorf("unknown case %q", args[0])
	}
	if c.setUp != nil {
		c.setUp(b)
	}
	b.printSamples(c.run, c.batch)
	return nil
}

// pages returns n bytes that start on a page and have all been touched.
func pages(n int) []byte {
	memory := make([]byte, n+4096)
	for i := range memory {
		memory[i] = 1
	}
	return memory[-uintptr(unsafe.Pointer(&memory[0]))%4096:][:n]
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func require(ok bool, what string) {
	if !ok {
		panic("wrong result in " + what)
	}
}

func (b *bench) mapLine(path string) error {
	if b.size != 2 {
		return errors.New("LINE_FILE needs 2 ranks")
	}
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	b.line, err = syscall.Mmap(int(file.Fd()), 0, 4096, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	return err
}

// coreDistance returns the nanoseconds for one cache line to cross between the two ranks' cores.
func (b *bench) coreDistance() float64 {
	if b.line == nil {
		return 0
	}
	mine := (*atomic.Int64)(unsafe.Pointer(&b.line[256*b.rank]))
	theirs := (*atomic.Int64)(unsafe.Pointer(&b.line[256*(1-b.rank)]))
	var start time.Time
	for i := range pings + 1 {
		b.turn++
		if b.rank == 0 {
			mine.Store(b.turn)
		}
		for theirs.Load() < b.turn {
			continue
		}
		if b.rank == 1 {
			mine.Store(b.turn)
		}
		if i == 0 {
			start = time.Now()
		}
	}
	return time.Since(start).Seconds() / pings / 2 * 1e9
}

func (b *bench) slowest(run func(*bench, int), n int) float64 {
	check(b.world.Barrier())
	start := time.Now()
	run(b, n)
	took := []float64{time.Since(start).Seconds()}
	check(mpi.Allreduce(b.world, took, took, mpi.Max))
	return took[0]
}

func (b *bench) printSamples(run func(*bench, int), n int) {
	b.everyByte = true
	b.slowest(run, n)
	b.everyByte = false
	short := func() bool { return b.slowest(run, n) < sampleSeconds }
	for short() || short() { //nolint:staticcheck // two long runs in a row, not one
		n *= 2
	}
	var us [samples]float64
	distance := [samples + 1]float64{b.coreDistance()}
	for s := range samples {
		us[s] = b.slowest(run, n) / float64(n) * 1e6
		distance[s+1] = b.coreDistance()
	}
	for s := 0; b.rank == 0 && s < samples; s++ {
		fmt.Printf("%.4f %.0f %.0f\n", us[s], distance[s], distance[s+1])
	}
}

func cpuMicroseconds() float64 {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e3
}

// idle prints the microseconds of CPU that rank 0 spends while it waits half a second for a message.
func (b *bench) idle() {
	check(b.world.Barrier())
	before := cpuMicroseconds()
	switch b.rank {
	case 0:
		must(mpi.Recv[byte](b.world, nil, 1, 0))
		fmt.Printf("%.4f 0 0\n", cpuMicroseconds()-before)
	case 1:
		time.Sleep(500 * time.Millisecond)
		check(mpi.Send[byte](b.world, nil, 0, 0))
	}
}
