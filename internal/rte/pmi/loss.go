package pmi

import (
	"slices"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/param"
)

// FaultTolerance is read by the launcher. Ranks go by [Job.FaultTolerant].
var FaultTolerance = &param.Param{
	Name: "mpi_ft_enable", Type: param.Bool, Default: "false", Level: param.UserBasic,
	Help: "Whether mpirun lets a job go on when it loses ranks or hosts, as with --with-ft ulfm.",
}

// LossClass returns the class of the errors of calls that depend on a failed process.
func (j Job) LossClass() errs.Class {
	if j.FaultTolerant {
		return errs.ProcFailed
	}
	return errs.ProcAborted
}

// lossLog holds the lost processes, and those who want to hear of them. Its owner's lock guards it.
type lossLog struct {
	procs     []Proc
	failed    []int // in a Store, the ranks that hung up in the stage Joined
	listeners []func(Proc)
}

// add reports whether the loss is news.
func (l *lossLog) add(proc Proc) bool {
	if slices.Contains(l.procs, proc) {
		return false
	}
	l.procs = append(l.procs, proc)
	for _, f := range l.listeners {
		go f(proc)
	}
	return true
}

func (l *lossLog) listen(f func(Proc)) {
	l.listeners = append(l.listeners, f)
	for _, proc := range l.procs {
		go f(proc)
	}
}

// Lose tells the store's ranks that a process has ended, and reports whether that was news. If it is
// one of them, no fence waits for it any more.
func (s *Store) Lose(proc Proc) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	news := s.losses.add(proc)
	if news && proc.Job == s.job.ID && s.serves(int(proc.Rank)) {
		go s.NoteExit(int(proc.Rank)) // it may wait for a fence of all hosts
	}
	return news
}

// Proc names a rank of the store's job.
func (s *Store) Proc(rank int) Proc { return Proc{s.job.ID, uint32(rank)} }

func (m *member) OnLoss(f func(Proc)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.losses.listen(f)
}

func (m *member) Quit(status int, reason string) {
	switch {
	case m.Stage(int(m.rank)) == Finalized:
	case m.OnQuit != nil:
		m.OnQuit(int(m.rank))
	default:
		m.Abort(status, reason)
	}
}

func (c *remote) OnLoss(f func(Proc)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.losses.listen(f)
}

func (c *remote) noteLoss(proc Proc) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.losses.add(proc)
}

func (c *remote) Quit(status int, reason string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.finished {
		die(int(c.rank), status, reason)
	}
}

// serveLosses sends a rank the job's losses. The function that it returns follows the end of the
// rank's connection. That shows the rank's death sooner than its exit status does, and also when it
// runs under a script.
func (s *Server) serveLosses(rank *member, pid int, send func(Proc)) (hungUp func()) {
	rank.OnLoss(send)
	s.connected.Store(int(rank.rank), pid)
	return func() {
		s.connected.CompareAndDelete(int(rank.rank), pid)
		if rank.hangUp() && rank.Lose(rank.Self()) && rank.OnHangUp != nil {
			rank.OnHangUp(rank.Self())
		}
	}
}

// hangUp reports whether the other ranks must hear that this one has gone.
func (m *member) hangUp() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	stage := m.stages[int(m.rank)]
	if stage == Joined {
		m.losses.failed = append(m.losses.failed, int(m.rank))
	}
	return stage != Finalized
}

// Failed reports whether a rank hung up while it was using MPI. Its Stage no longer shows that.
func (s *Store) Failed(rank int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Contains(s.losses.failed, rank)
}

// KillLeftover kills the process that has started MPI as a rank, if that outlives the script that ran
// it, and reports whether it did. The end of its connection will then make the rank lost.
func (s *Server) KillLeftover(rank, script int) bool {
	pid, connected := s.connected.Load(rank)
	return connected && pid != script && pid != 0 && kill(pid.(int)) == nil
}
