package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/covey-mpi/covey/mpi"
	"github.com/covey-mpi/covey/mpi/mpitest"
)

func survives[T any](world *mpi.Comm, value T) error {
	got, err := mpi.BcastValue(world, value, 1)
	if world.Rank() == 0 && err == nil {
		return mpi.SendValue(world, got, 1, 0)
	}
	if err == nil {
		got, _, err = mpi.RecvValue[T](context.Background(), world, 0, 0)
	}
	if err != nil || !reflect.DeepEqual(got, value) {
		return fmt.Errorf("a %T came back as %v: %w", value, got, err)
	}
	return nil
}

func TestValuesSurviveTheJourney(t *testing.T) {
	type tree struct {
		Name        string
		Left, Right *tree
	}
	mpitest.Run(t, 2, func(world *mpi.Comm) error {
		return errors.Join(survives(world, ""), survives(world, struct{}{}), survives[*tree](world, nil), survives[any](world, 2.5),
			survives(world, &tree{Name: "a", Right: &tree{Name: "b"}}), survives(world, map[string][]int{"x": {1, 2}}),
			survives(world, new(0)), survives(world, slices.Repeat([]string{"long"}, 50_000)))
	})
}

func TestUnfitValuesAreErrorsOnEveryRank(t *testing.T) {
	type event struct {
		time.Time // whose GobEncode leaves out the name
		Name      string
	}
	lossy := event{time.Now(), "lost"}
	mpitest.Run(t, 2, func(world *mpi.Comm) error {
		_, broadcast := mpi.BcastValue(world, func() {}, 0)
		if err := mpi.SendValue(world, "text", 1-world.Rank(), 0); err != nil {
			return err
		}
		_, _, mismatch := mpi.RecvValue[int](t.Context(), world, mpi.AnySource, 0)
		for i, err := range []error{broadcast, mismatch, mpi.SendValue(world, make(chan int), 0, 0),
			mpi.SendValue(world, []event{lossy}, 0, 0), mpi.SendValue(world, map[event]int{lossy: 1}, 0, 0)} {
			if !errors.Is(err, mpi.ErrType) {
				return fmt.Errorf("case %d gives %w", i, err)
			}
		}
		return nil
	})
}

func TestAnEndedContextLosesNoValue(t *testing.T) {
	mpitest.Run(t, 2, func(world *mpi.Comm) error {
		for want := 0; want < 100; {
			if world.Rank() == 0 {
				time.Sleep(50 * time.Microsecond)
				if err := mpi.SendValue(world, want, 1, 0); err != nil {
					return err
				}
				want++
				continue
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(20+want)*time.Microsecond)
			got, _, err := mpi.RecvValue[int](ctx, world, 0, 0)
			if cancel(); err == nil && got == want {
				want++
			} else if !errors.Is(err, context.DeadlineExceeded) {
				return fmt.Errorf("got %d, not %d: %w", got, want, err)
			}
		}
		return nil
	})
}

func TestReceivesOfUnknownLengthKeepTheirPlaceInMatching(t *testing.T) {
	lengths := []int{0, 200_000, 3, 70_000}
	mpitest.Run(t, 2, func(world *mpi.Comm) error {
		var posted []*mpi.Incoming[[]int32]
		for range len(lengths) + 1 {
			in, err := mpi.IrecvNew[int32](world, mpi.AnySource, mpi.AnyTag)
			if err != nil {
				return err
			}
			posted = append(posted, in)
		}
		spare := posted[len(lengths)]
		if _, err := spare.Value(); !errors.Is(err, mpi.ErrRequest) {
			return fmt.Errorf("an early Value gives %w", err)
		}
		for tag, n := range lengths {
			if err := mpi.Send(world, slices.Repeat([]int32{int32(tag)}, n), 1-world.Rank(), tag); err != nil {
				return err
			}
		}
		for tag, n := range lengths {
			status, err := posted[tag].Wait()
			if data, _ := posted[tag].Value(); err != nil || status.Tag != tag || status.Count != n || !slices.Equal(data, slices.Repeat([]int32{int32(tag)}, n)) {
				return fmt.Errorf("receive %d has %d elements and the status %+v: %w", tag, len(data), status, err)
			}
		}
		failure := spare.Cancel()
		if status, err := spare.Wait(); !status.Cancelled {
			return fmt.Errorf("the spare receive was not cancelled: %w", errors.Join(failure, err))
		}
		return nil
	})
}

func TestValueGivesTheErrorOfItsReceive(t *testing.T) {
	var misfit, lost error
	err := mpitest.Job(2, func(world *mpi.Comm) error {
		if world.Rank() == 1 {
			return errors.Join(mpi.Send(world, make([]byte, 5), 0, 0), world.Barrier(), errors.New("gone"))
		}
		odd, _ := mpi.IrecvNew[int32](world, 1, 0)
		never, _ := mpi.IrecvValue[string](world, 1, 1)
		_, _ = odd.Wait()
		_ = world.Barrier()
		_, _ = never.Wait()
		_, misfit = odd.Value()
		_, lost = never.Value()
		return nil
	})
	if !errors.Is(misfit, mpi.ErrType) || !errors.Is(lost, mpi.ErrProcAborted) {
		t.Errorf("Value gives %v and %v in a job that ends with %v", misfit, lost, err)
	}
}
