// Farm hands tasks, which are ordinary Go values, to whichever rank is free. Each task counts the
// primes in a range, and rank 0 checks the counts against a sieve. At a deadline the farm stops
// cleanly and reports what it has.
//
//	covey run -n 4 ./examples/farm [-below 2000000] [-timeout 1m]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"time"

	"github.com/covey-mpi/covey/mpi"
)

type task struct {
	Name      string
	Low, High int
}

type result struct {
	Task   task
	Primes []int
}

func main() {
	below := flag.Int("below", 2_000_000, "count the primes below this")
	timeout := flag.Duration("timeout", time.Minute, "hand out no task after this long")
	flag.Parse()
	mpi.Main(func(world *mpi.Comm) error {
		if *below < 0 || *below > 1<<30 {
			return fmt.Errorf("-below %d is not from 0 to %d", *below, 1<<30)
		}
		tasks := plan(*below, 10_000)
		ctx, cancel := context.WithTimeout(context.Background(), *timeout)
		defer cancel()
		results, err := farm(ctx, world, tasks, findPrimes)
		if world.Rank() != 0 || err != nil && !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
		primes, err := check(results)
		fmt.Printf("%d of %d tasks found %d primes\n", len(results), len(tasks), primes)
		return err
	})
}

func plan(below, step int) (tasks []task) {
	for low := 0; low < below; low += step {
		tasks = append(tasks, task{fmt.Sprint("primes from ", low), low, min(low+step, below)})
	}
	return tasks
}

func findPrimes(t task) result {
	r := result{Task: t}
	for n := max(t.Low, 2); n < t.High; n++ {
		divisor := 2
		for divisor*divisor <= n && n%divisor != 0 {
			divisor++
		}
		if divisor*divisor > n {
			r.Primes = append(r.Primes, n)
		}
	}
	return r
}

// check compares each result with a sieve of its range, and counts the primes.
func check(results []result) (total int, err error) {
	for _, r := range results {
		low, high := max(r.Task.Low, 2), max(r.Task.High, 2)
		composite := make([]bool, high-low)
		for p := 2; p*p < high; p++ {
			for n := max(p, (low+p-1)/p) * p; n < high; n += p {
				composite[n-low] = true
			}
		}
		var want []int
		for i := range composite {
			if !composite[i] {
				want = append(want, low+i)
			}
		}
		total += len(r.Primes)
		if !slices.Equal(r.Primes, want) {
			return total, fmt.Errorf("%s: the %d primes are not the sieve's %d", r.Task.Name, len(r.Primes), len(want))
		}
	}
	return total, nil
}
