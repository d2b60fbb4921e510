//go:build !linux || portable

package main

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/mpi"
)

// The test's own executable is each rank.
func TestMain(m *testing.M) {
	switch last := os.Getenv(pmi.EnvRank) == "2"; {
	case os.Getenv(pmi.EnvServer) == "":
		m.Run()
	case last && os.Args[1] == "absent":
	default:
		mpi.Main(func(world *mpi.Comm) error {
			if sum, err := mpi.AllreduceValue(world, world.Rank(), mpi.Sum); err != nil || sum != 3 {
				return errors.Join(err, errors.New("the sum is wrong"))
			}
			switch {
			case last && os.Args[1] == "error":
				return errors.New("broken")
			case last && os.Args[1] == "exit":
				os.Exit(7)
			case last && os.Args[1] == "early":
				os.Exit(0)
			}
			return nil
		})
	}
}

func TestAJobEndsWithItsFirstFailure(t *testing.T) {
	executable, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	if err := run([]string{"-n", "3", executable, "healthy"}); err != nil {
		t.Error(err)
	}
	for how, want := range map[string]string{
		"error": "rank 2 failed: broken", "exit": "rank 2 failed: exit status 7",
		"early": "rank 2 exited without calling mpi.Finalize", "absent": "rank 2 exited without calling mpi.Main",
	} {
		if err := run([]string{"-n", "3", executable, how}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want %q", err, want)
		}
	}
}
