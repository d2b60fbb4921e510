package mpitest_test

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/covey-mpi/covey/mpi"
	"github.com/covey-mpi/covey/mpi/mpitest"
)

// failOn1 has rank 1 fail while the others wait for it.
func failOn1(world *mpi.Comm, fail func() error) error {
	if world.Rank() == 1 {
		return fail()
	}
	_, err := mpi.Recv(world, []int{0}, 1, 0)
	return err
}

func TestDeferredCollectivesHideNoFailure(t *testing.T) {
	folder := t.TempDir()
	cleanups := map[string]func(*mpi.Comm, func() error) error{
		"close": func(world *mpi.Comm, fail func() error) (err error) {
			f, err := mpi.OpenFile(world, filepath.Join(folder, "data"), os.O_CREATE|os.O_RDWR)
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, f.Close()) }()
			return failOn1(world, fail)
		},
		"free": func(world *mpi.Comm, fail func() error) error {
			w, err := mpi.AllocateWindow[int](world, 1)
			if err != nil {
				return err
			}
			defer w.Free() //nolint:errcheck // as programs write it
			return failOn1(world, fail)
		},
		"barrier": func(world *mpi.Comm, fail func() error) error {
			defer func() { _ = world.Barrier() }()
			return failOn1(world, fail)
		},
	}
	failures := map[string]func() error{
		"rank 1 failed: broken":        func() error { return errors.New("broken") },
		"rank 1 failed: panic: broken": func() error { panic("broken") },
		"rank 1 failed: it ended":      func() error { runtime.Goexit(); return nil },
		"deadlock: ":                   func() error { return nil },
	}
	var jobs sync.WaitGroup
	for name, cleanup := range cleanups {
		for want, fail := range failures {
			jobs.Go(func() {
				err := mpitest.Job(3, func(world *mpi.Comm) error { return cleanup(world, fail) })
				if err == nil || !strings.HasPrefix(err.Error(), want) {
					t.Errorf("%s: error %v, want %q", name, err, want)
				}
			})
		}
	}
	jobs.Wait()
}

func TestDeferredCallWaitsForASlowGoroutine(t *testing.T) {
	t.Parallel()
	mpitest.Run(t, 2, func(world *mpi.Comm) (err error) {
		defer func() { err = errors.Join(err, world.Barrier()) }()
		if world.Rank() == 1 {
			return nil
		}
		go func() {
			time.Sleep(4 * time.Second)
			_ = mpi.Send(world, []int{0}, 0, 0)
		}()
		_, err = mpi.Recv(world, []int{0}, 0, 0)
		return err
	})
}
