package launch

import (
	"fmt"
	"sync"
	"time"

	"github.com/covey-mpi/covey/internal/launch/daemon"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/tools/deadlock"
)

const (
	statusDeadlock = 35 // EDEADLK

	glancePeriod = time.Second            // between two looks at the witness
	surveyPause  = 200 * time.Millisecond // between two surveys of all ranks
	doubtPause   = 5 * time.Second        // after a survey that could not end the job
	// A rank that takes longer than these to answer is taken to be stopped.
	watchPatience = 30 * time.Second
	userPatience  = 3 * time.Second
)

// everyRank is whom a survey of the whole job asks.
const everyRank = -1

// surveyor questions the ranks. Its methods run on any goroutine.
type surveyor struct {
	job  pmi.Job
	tell func(host int, body any)

	mu     sync.Mutex
	rounds int
	open   map[int]chan daemon.Answer // by round
}

// ask returns the states of all ranks, or of just one.
func (s *surveyor) ask(rank int, thorough bool, patience time.Duration) []deadlock.State {
	host, count := daemon.Everyone, s.job.Size
	if rank != everyRank {
		host, count = s.job.HostOf(rank), 1
	}
	answers := make(chan daemon.Answer, count)
	s.mu.Lock()
	s.rounds++
	round := s.rounds
	s.open[round] = answers
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.open, round)
	}()

	s.tell(host, daemon.Survey{Rank: rank, Question: deadlock.Question{Round: round, Patience: patience, Thorough: thorough}})
	states, late := make([]deadlock.State, count), time.After(patience)
	for range count {
		select {
		case a := <-answers:
			states[a.Rank-max(rank, 0)] = a.State
		case <-late:
			return states
		}
	}
	return states
}

func (s *surveyor) answered(a daemon.Answer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case s.open[a.State.Round] <- a:
	default: // it is late
	}
}

// picture describes the job as it is now, for a user who waits.
func (s *surveyor) picture() string {
	return deadlock.Picture(s.ask(everyRank, true, userPatience), nil)
}

func (s *surveyor) askTwice(thorough bool) (before, after []deadlock.State) {
	before = s.ask(everyRank, thorough, watchPatience)
	time.Sleep(surveyPause)
	return before, s.ask(everyRank, thorough, watchPatience)
}

// awaitStall returns two thorough surveys once no rank seems to move. Until then it looks only at a
// witness, the last rank that was seen to move, so a healthy job costs one rank a glance a second.
func (s *surveyor) awaitStall(witness int, last deadlock.State) (before, after []deadlock.State) {
	for {
		time.Sleep(glancePeriod)
		earlier := last
		if last = s.ask(witness, false, watchPatience)[0]; !deadlock.Still(&earlier, &last) {
			continue
		}
		before, after = s.askTwice(false)
		mover := deadlock.Mover(before, after)
		if mover < 0 {
			return s.askTwice(true)
		}
		witness, last = mover, after[mover]
	}
}

// watchForDeadlock ends a job that cannot move, and warns once of one that might not.
func (h *head) watchForDeadlock(s *surveyor) {
	var stall []deadlock.State // the last, if the job was stuck then
	witness, warned := deadlock.State{}, false
	for {
		before, after := s.awaitStall(0, witness)
		verdict := deadlock.Judge(before, after)
		if witness = after[0]; verdict.Stuck && verdict.Doubts == nil {
			h.deadlocked(s, after)
			return
		}
		lasting := stall != nil && deadlock.Mover(stall, after) < 0
		if lasting && verdict.OnlyExits {
			h.root.Do(h.failIfLate)
		}
		if verdict.Stuck && lasting && !warned {
			h.warn("this may be a deadlock: every rank is blocked in MPI\n" + h.explain(after, verdict.Doubts))
			warned = true
		}
		if stall = nil; verdict.Stuck {
			stall = after
		}
		if lasting || warned {
			time.Sleep(doubtPause)
		} else if verdict.Stuck {
			time.Sleep(glancePeriod) // a thread that works for three seconds is no cause for a warning
		}
	}
}

// failIfLate ends a job whose ranks wait in a session for one that has finalized and then failed.
func (h *head) failIfLate() {
	if h.late != nil {
		h.fail(*h.late)
	}
}

// warn says nothing in a job that is ending, where ranks are expected to wait for those that have gone.
func (h *head) warn(text string) {
	ending := make(chan bool)
	h.root.Do(func() { ending <- h.failure != nil })
	if !<-ending {
		fmt.Fprintln(stderr, "mpirun: warning:", text)
	}
}

func (h *head) deadlocked(s *surveyor, states []deadlock.State) {
	report := "deadlock: every rank is blocked in MPI, and no message is on its way\n" + h.explain(states, nil)
	if h.onDeadlock == deadlock.Warn {
		h.warn(report)
		return
	}
	failure := daemon.Failure{Status: statusDeadlock, Reason: report}
	if deadlock.AnyDeferred(states) { // such a rank may have an error of its own, which is then the first
		h.root.Do(func() { h.deadlock = &failure })
		s.tell(daemon.Everyone, daemon.Survey{Rank: everyRank, Question: deadlock.Question{Interrupt: true}})
		time.Sleep(deadlock.InterruptPatience)
	}
	h.root.Do(func() { h.fail(failure) })
}

const buffering = "\n  --check has sends and collectives wait for their peers, as MPI allows: if the program runs without it, it relies on buffering."

func (h *head) explain(states []deadlock.State, doubts []string) string {
	if h.checking {
		return deadlock.Picture(states, doubts) + buffering
	}
	return deadlock.Picture(states, doubts)
}

// startSurveys follows the launch of a job.
func (h *head) startSurveys(job pmi.Job) {
	s := &surveyor{job: job, tell: h.tell, open: map[int]chan daemon.Answer{}}
	h.surveyor.Store(s)
	go h.serveStatus(s)
	if h.onDeadlock != deadlock.Ignore {
		go h.watchForDeadlock(s)
	}
}

// timeUp returns the reason for ending the job at its time limit.
func (h *head) timeUp() string {
	reason := fmt.Sprintf("ended the job at its time limit of %d s", h.timeout)
	if s := h.surveyor.Load(); s != nil {
		reason += "\n" + s.picture()
	}
	return reason
}
