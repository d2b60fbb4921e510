package main

import (
	"fmt"
	"os"
	"time"

	"github.com/covey-mpi/covey/mpi"
)

// endure runs a loop until it has recovered from a loss, and prints where each rank ends up.
func endure(world *mpi.Comm, replace bool) error {
	_, c, err := mpi.Loop[int]{
		Replace: replace,
		Resume: func(c *mpi.Comm, resumes int) (int, error) {
			most := []int{resumes + 1}
			err := mpi.Allreduce(c, most, most, mpi.Max)
			return most[0], err
		},
		Step: func(c *mpi.Comm, resumes int) (int, bool, error) {
			if err := exchange(c); err != nil || resumes > 1 {
				return resumes, true, err
			}
			time.Sleep(10 * time.Millisecond)
			return resumes, false, os.WriteFile(fmt.Sprint("pid.", c.Rank(), ".", os.Getpid()), nil, 0o666)
		},
	}.Run(world, 0)
	if err != nil {
		return err
	}
	return greet(c)
}
