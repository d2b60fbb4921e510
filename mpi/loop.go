package mpi

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strconv"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/dpm"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/rte/ports"
)

// Loop runs a computation in steps, and carries it on when ranks are lost. Each rank has a state of
// type S. After each step the ranks agree on whether all of them have finished it. If so, its result
// becomes their state. If not, they get a new communicator and resume from the state before it.
//
// Step and Resume must therefore leave the state that they are given as it is, and must return the
// errors of their calls. An error other than [ErrProcFailed] and [ErrRevoked] ends the loop on all ranks.
// After any error, the calls on c end on all ranks, and so do those on the communicators that were made from it, except by shrinking.
type Loop[S any] struct {
	// Resume shares out the work among the ranks of c. It is called before the first step, and after each
	// loss. All survivors have their states of the same step, and a replacement has the initial state. What
	// only a lost rank had is gone, so a state usually includes a copy of another rank's data.
	Resume func(c *Comm, state S) (S, error)
	// Step does the next piece of the work. The loop ends when it is done on all ranks.
	Step func(c *Comm, state S) (next S, done bool, err error)
	// Replace has each lost rank replaced by a new process, so that c keeps its size and each survivor
	// its rank. The process runs this program with the same arguments, and joins the others when it
	// calls Run. Without Replace, c shrinks to the survivors.
	Replace bool
}

// The bits on which the ranks agree after each step.
const (
	stepSucceeded = 1 << iota
	stepWasLast
	stepMayBeRepeated
)

// maxFutile is how often in a row a Loop repeats a step that fails although its communicator has lost no rank.
const maxFutile = 8

// Run runs the loop on the ranks of world, and returns the last state and its communicator. It is collective.
// If world has a context, so has the c of each step, and its end on any rank ends the loop on all.
func (l Loop[S]) Run(world *Comm, initial S) (S, *Comm, error) {
	state, resumed, futile := initial, false, 0
	c, err := l.begin(world.WithContext(context.Background()))
	for err == nil {
		next, done, own := l.attempt(&Comm{c.inner, world.ctx, c.shared}, state, resumed)
		if world.contextEnded() && isLoss(own) {
			own = c.wrap("Loop.Run", context.Cause(world.ctx))
		}
		var flags int32
		flags, err = c.agree(vote(done, own)) // with no context, so that all ranks leave together
		switch {
		case err != nil && !errors.Is(err, ErrProcFailed):
		case flags&stepMayBeRepeated == 0 && isLoss(own):
			err = c.wrap("Loop.Run", errs.New(errs.Other, "another rank's step has failed"))
		case flags&stepMayBeRepeated == 0:
			err = own
		case err == nil && flags&stepSucceeded == 0 && futile == maxFutile:
			err = errors.Join(c.wrap("Loop.Run", errs.New(errs.Other, "steps keep failing with no new loss; they may be using an old communicator")), own)
		case err != nil || flags&stepSucceeded == 0:
			futile++
			if err != nil {
				futile = 0
			}
			old := c
			c, err = l.repair(old)
			resumed, err = false, cmp.Or(err, old.Free())
		case flags&stepWasLast != 0:
			return next, c, nil
		case resumed:
			state, futile = next, 0
		default:
			state, resumed = next, true
		}
	}
	return state, nil, errors.Join(err, c.Free())
}

// attempt runs Resume, or once that has succeeded the next Step. After an error no other rank waits for this one.
func (l Loop[S]) attempt(c *Comm, state S, resumed bool) (next S, done bool, err error) {
	next = state
	if resumed {
		next, done, err = l.Step(c, state)
	} else {
		c.inner.BindDescendants()
		if l.Resume != nil {
			next, err = l.Resume(c, state)
		}
	}
	if err != nil {
		_ = c.Revoke() // if c is unusable, the agreement reports that
	}
	return next, done, err
}

// isLoss reports whether an outcome is no error of the program's own.
func isLoss(err error) bool {
	return err == nil || errors.Is(err, ErrProcFailed) || errors.Is(err, ErrRevoked)
}

func vote(done bool, err error) (flags int32) {
	if err == nil {
		flags |= stepSucceeded
	}
	if done {
		flags |= stepWasLast
	}
	if isLoss(err) {
		flags |= stepMayBeRepeated
	}
	return flags
}

// replacementVariable is set in a process that a Loop has spawned.
const replacementVariable = "COVEY_REPLACEMENT"

func (l Loop[S]) begin(world *Comm) (*Comm, error) {
	parent := world.Parent()
	if !l.Replace || parent == nil || os.Getenv(replacementVariable) == "" {
		return l.repair(world)
	}
	c, err := parent.rejoin(-1)
	if err != nil { // the survivors spawn again
		world.inner.Instance().Quit(1, "is a replacement that could not join the others: "+err.Error())
	}
	return c, err
}

// rejoin frees an intercommunicator between survivors and replacements, and returns their merger.
func (c *Comm) rejoin(rank int) (*Comm, error) {
	merged, err := c.construct("Loop.Run", func() (*core.Comm, error) { return c.inner.Rejoin(rank) })
	return merged, cmp.Or(err, c.Free())
}

// maxSpawns is how often a Loop tries for replacements while it loses no survivor.
const maxSpawns = 8

// repair returns the communicator that takes the place of c.
func (l Loop[S]) repair(c *Comm) (*Comm, error) {
	survivors, err := c.Shrink()
	if err != nil || !l.Replace || survivors.Size() == c.Size() {
		return survivors, err
	}
	for tries := 1; ; tries++ {
		whole, failure := survivors.replace(c.Rank(), c.Size())
		if failure == nil {
			return whole, survivors.Free()
		}
		_ = survivors.Revoke() // others may still be in the spawn; Shrink reports an error
		fewer, err := survivors.Shrink()
		if err = cmp.Or(err, survivors.Free()); err != nil {
			return nil, err
		}
		if fewer.Size() < survivors.Size() {
			tries = 0
		}
		survivors = fewer
		if tries == maxSpawns {
			return nil, errors.Join(failure, survivors.Free())
		}
	}
}

// replace spawns the processes that c lacks for a size, and merges with them. It succeeds on all ranks or on none.
func (c *Comm) replace(rank, size int) (*Comm, error) {
	if _, underMpirun := c.inner.Instance().Launcher().(pmi.Mpirun); !underMpirun {
		return nil, c.wrap("Loop.Run", errs.New(errs.Spawn, "only a job that mpirun has started can replace its ranks"))
	}
	program, _ := os.Executable()                        // without it, Spawn reports an empty command
	number, _ := strconv.Atoi(os.Getenv("COVEY_APPNUM")) // mpirun has set it
	app := ports.App{Argv: append([]string{program}, os.Args[1:]...), Ranks: size - c.Size(), Env: []string{replacementVariable + "=1"}, Own: number + 1}
	both, err := c.construct("Loop.Run", func() (*core.Comm, error) {
		fresh, _, err := dpm.Spawn(context.Background(), c.inner, 0, []ports.App{app}, nil)
		return fresh, err
	})
	if err != nil {
		return nil, err
	}
	return both.rejoin(rank)
}
