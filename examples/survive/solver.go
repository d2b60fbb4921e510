package main

import (
	"errors"
	"math"
	"slices"

	"github.com/covey-mpi/covey/mpi"
)

// stepsPerCheckpoint is how many time steps a loss can undo.
const stepsPerCheckpoint = 50

type solver struct {
	points, steps int
	replace       bool
	beforeStep    func(step int) // it may kill the rank
}

// state is what a rank has at a checkpoint.
type state struct {
	step        int
	own, backup stretch // the backup is the own stretch of the rank before this one
	checksum    uint64  // of the whole rod, after the last step
}

// stretch is the temperatures of consecutive points.
type stretch struct {
	span
	values []float64
}

type span struct{ Start, End int64 }

func (a span) overlap(b span) span { return span{max(a.Start, b.Start), min(a.End, b.End)} }

func (s stretch) at(part span) []float64 { return s.values[part.Start-s.Start : part.End-s.Start] }

func (s *solver) solve(world *mpi.Comm) (state, *mpi.Comm, error) {
	if s.points < world.Size() || s.steps < 0 {
		return state{}, nil, errors.New("-points must be at least the number of ranks, and -steps not negative")
	}
	return mpi.Loop[state]{Resume: s.resume, Step: s.advance, Replace: s.replace}.Run(world, state{})
}

// share returns the points that a rank owns.
func (s *solver) share(c *mpi.Comm, rank int) span {
	points, size := int64(s.points), int64(c.Size())
	return span{int64(rank) * points / size, int64(rank+1) * points / size}
}

func (s *solver) newStretch(c *mpi.Comm, rank int) stretch {
	part := s.share(c, rank)
	return stretch{part, make([]float64, part.End-part.Start)}
}

// advance takes the time steps up to the next checkpoint. The ends of the rod are held at zero.
func (s *solver) advance(c *mpi.Comm, old state) (state, bool, error) {
	left, right := c.Rank()-1, c.Rank()+1
	if left < 0 {
		left = mpi.ProcNull
	}
	if right == c.Size() {
		right = mpi.ProcNull
	}
	n := len(old.own.values)
	u, next := slices.Concat([]float64{0}, old.own.values, []float64{0}), make([]float64, n+2)
	end := min(old.step+stepsPerCheckpoint, s.steps)
	for step := old.step; step < end; step++ {
		s.beforeStep(step)
		if _, err := mpi.Sendrecv(c, u[1:2], left, 0, u[n+1:], right, 0); err != nil {
			return old, false, err
		}
		if _, err := mpi.Sendrecv(c, u[n:n+1], right, 0, u[:1], left, 0); err != nil {
			return old, false, err
		}
		for i := 1; i <= n; i++ {
			next[i] = (u[i-1] + u[i] + u[i] + u[i+1]) / 4
		}
		u, next = next, u
	}
	saved, err := s.checkpoint(c, end, stretch{old.own.span, u[1 : n+1]})
	if err != nil || end < s.steps {
		return saved, false, err
	}
	sum := []uint64{0}
	for i, value := range saved.own.values {
		sum[0] += math.Float64bits(value) * uint64(saved.own.Start+int64(i)+1)
	}
	err = mpi.Allreduce(c, sum, sum, mpi.Sum)
	saved.checksum = sum[0]
	return saved, true, err
}

// checkpoint gives the next rank a copy of this one's stretch.
func (s *solver) checkpoint(c *mpi.Comm, step int, own stretch) (state, error) {
	before, after := (c.Rank()+c.Size()-1)%c.Size(), (c.Rank()+1)%c.Size()
	backup := s.newStretch(c, before)
	_, err := mpi.Sendrecv(c, own.values, after, 0, backup.values, before, 0)
	return state{step: step, own: own, backup: backup}, err
}

// holding is what a rank says of its state.
type holding struct {
	Step  int64
	Spans [2]span
}

// resume gives each rank its new share of the last checkpoint. At first there is none, and two neighbours
// that are lost together take a part of it along. The rod then starts hot.
func (s *solver) resume(c *mpi.Comm, old state) (state, error) {
	all := make([]holding, c.Size())
	if err := mpi.Allgather(c, []holding{{int64(old.step), [2]span{old.own.span, old.backup.span}}}, all); err != nil {
		return old, err
	}
	own := s.newStretch(c, c.Rank())
	sources, step := s.findSources(all)
	if sources == nil {
		for i := range own.values {
			own.values[i] = float64((own.Start + int64(i)) % 1000)
		}
	}
	var transfers []mpi.Request
	for _, from := range sources {
		if part := from.overlap(own.span); part.Start < part.End {
			r, err := mpi.Irecv(c, own.at(part), from.rank, 0)
			if err != nil {
				return old, err
			}
			transfers = append(transfers, r)
		}
		for rank := 0; from.rank == c.Rank() && rank < c.Size(); rank++ {
			if part := from.overlap(s.share(c, rank)); part.Start < part.End {
				r, err := mpi.Isend(c, [2]stretch{old.own, old.backup}[from.which].at(part), rank, 0)
				if err != nil {
					return old, err
				}
				transfers = append(transfers, r)
			}
		}
	}
	if err := mpi.WaitAll(transfers...); err != nil {
		return old, err
	}
	return s.checkpoint(c, step, own)
}

// source is a stretch of the checkpoint, as the own or the backup of a rank.
type source struct {
	span
	rank, which int
}

// findSources returns a source for each stretch of the rod and their step, or nothing if one is lost.
func (s *solver) findSources(all []holding) (sources []source, step int) {
	byStart := map[int64]source{}
	for rank, h := range all {
		for which, part := range h.Spans {
			if part.Start < part.End {
				byStart[part.Start], step = source{part, rank, which}, int(h.Step)
			}
		}
	}
	for at := int64(0); at < int64(s.points); at = byStart[at].End {
		from, found := byStart[at]
		if !found {
			return nil, 0
		}
		sources = append(sources, from)
	}
	return sources, step
}
