package main

import (
	"fmt"
	"testing"

	"github.com/covey-mpi/covey/mpi"
	"github.com/covey-mpi/covey/mpi/mpitest"
)

func TestAnyNumberOfRanksFindsTheCommonestWords(t *testing.T) {
	for text, want := range map[string]string{
		"":     "{0 []}",
		sample: "{36 [{it 6} {of 6} {the 6} {was 6} {age 2} {epoch 2} {times 2} {belief 1} {best 1} {foolishness 1}]}",
	} {
		for _, ranks := range []int{1, 2, 5} {
			mpitest.Run(t, ranks, func(world *mpi.Comm) error {
				result, err := count(world, text)
				if err != nil || world.Rank() != 0 {
					return err
				}
				if fmt.Sprint(result) != want {
					t.Errorf("%d ranks found %v", ranks, result)
				}
				return check(text, result)
			})
		}
	}
}
