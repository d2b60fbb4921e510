package core

import (
	"cmp"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/base/callsite"
	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/data/group"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// Lifecycle holds MPI's rules for a process that may use both the world model and sessions. They
// all share one rank, which starts with Init or the first session. The rank then lasts as long as
// the process, since a session may open at any later time and must find its peers as they were.
// While it has no user it is suspended: the job knows that the process may exit.
type Lifecycle struct {
	// Start makes the rank. Its arguments are the fields of Config of those names.
	Start func(threads btl.ThreadLevel, session func(pmi.Client)) (*Instance, error)
	// Started runs once, on a thread of the program's, before Rank first returns the rank.
	Started func(*Instance)
	// Departing runs before the rank's last fence. If the rank is Checked, it returns the calls
	// that made the handles which the program has not freed.
	Departing func() (leaked []callsite.Site)
	// Guard goes round a Start that runs in the background.
	Guard func(run func())

	users     atomic.Int32 // the open sessions, and one more between Init and Finalize
	finalized atomic.Bool
	launcher  pmi.Client               // set by the first Init or OpenSession, perhaps before rank is
	rank      atomic.Pointer[Instance] // nil until Started has run
	pending   atomic.Pointer[func()]   // waits for a Start that OpenSession left in the background

	mu          sync.Mutex // guards what follows, and changes of users
	initialized bool
	suspended   bool
	exiting     bool
}

// Running reports whether the world model or a session is in use.
func (l *Lifecycle) Running() bool { return l.users.Load() > 0 }

// Finalized reports whether the world model has ended.
func (l *Lifecycle) Finalized() bool { return l.finalized.Load() }

// CheckRunning returns the error for a call that neither Init nor a session covers, or nil.
func (l *Lifecycle) CheckRunning() error {
	switch {
	case l.Running():
		return nil
	case l.Finalized():
		return errs.New(errs.Other, "MPI_Finalize has already been called")
	}
	return errs.New(errs.Other, "MPI_Init has not been called, and no session is open")
}

// Launcher returns the process's link to its job, or nil before the first Init or OpenSession.
func (l *Lifecycle) Launcher() pmi.Client { return l.launcher }

// Rank returns the rank, and waits for it if it is still starting.
func (l *Lifecycle) Rank() *Instance {
	if finish := l.pending.Load(); finish != nil {
		(*finish)()
	}
	return l.rank.Load()
}

func (l *Lifecycle) addUserLocked(threads btl.ThreadLevel, session bool) (err error) {
	switch {
	case l.launcher == nil && session:
		err = l.startForSessionLocked(threads)
	case l.launcher == nil:
		err = l.adoptLocked(l.Start(threads, nil))
	case l.suspended:
		l.suspended = false
		err = l.Rank().resume()
	}
	if err == nil {
		l.users.Add(1)
	}
	return err
}

// startForSessionLocked leaves the start in the background if it has to wait for other ranks. A
// failure after that point ends the job.
func (l *Lifecycle) startForSessionLocked(threads btl.ThreadLevel) error {
	var rank *Instance
	var err error
	waiting, done := make(chan pmi.Client), make(chan struct{})
	go l.Guard(func() {
		rank, err = l.Start(threads, func(launcher pmi.Client) { waiting <- launcher })
		close(done)
	})
	select {
	case <-done:
		return l.adoptLocked(rank, err)
	case launcher := <-waiting:
		l.launcher = launcher
		l.pending.Store(new(sync.OnceFunc(func() {
			<-done
			l.publish(rank)
		})))
		return nil
	}
}

// adoptLocked takes what Start returned.
func (l *Lifecycle) adoptLocked(rank *Instance, err error) error {
	if err == nil {
		l.launcher = rank.pmi
		l.publish(rank)
	}
	return err
}

func (l *Lifecycle) publish(rank *Instance) {
	l.Started(rank)
	l.rank.Store(rank)
}

// Init begins the world model. It returns once every rank of the job has started.
func (l *Lifecycle) Init(threads btl.ThreadLevel) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.initialized {
		return errs.New(errs.Other, "MPI can be initialized only once")
	}
	if err := l.addUserLocked(threads, false); err != nil {
		return err
	}
	err := l.Rank().awaitWorld()
	l.initialized = err == nil
	return err
}

// Finalize ends the world model, after an Init that succeeded. It is collective over the world.
func (l *Lifecycle) Finalize() error {
	rank := l.Rank()
	fence := rank.stay
	if l.users.Load() == 1 {
		fence = l.depart
	}
	if err := fence(); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.finalized.Store(true)
	l.suspended = l.users.Add(-1) == 0
	if l.suspended {
		return rank.suspend()
	}
	return nil
}

func (l *Lifecycle) depart() error { return l.Rank().depart(l.Departing()) }

// Exit is for a process that has opened a session and is exiting with status 0.
func (l *Lifecycle) Exit() error {
	// Another thread that holds the lock may be waiting for ever, and an exit must not.
	if !l.mu.TryLock() {
		return nil
	}
	defer l.mu.Unlock()
	l.exiting = true
	return l.lingerLocked()
}

// lingerLocked keeps an exiting process that has no user until its peers need it no more. The end
// of a session cannot wait for that, since the peers' own sessions may stay open.
func (l *Lifecycle) lingerLocked() error {
	if !l.exiting || l.Running() {
		return nil
	}
	rank := l.Rank()
	if l.suspended && rank.pmi.Resume() != nil {
		return nil //nolint:nilerr // another launcher has already let the process go
	}
	l.suspended = true
	if _, ours := rank.pmi.(pmi.Mpirun); !ours && l.finalized.Load() {
		// Another launcher's fence needs every rank, and those with no session have left after that of Finalize.
		return cmp.Or(rank.Leave(), rank.drain(), rank.suspend())
	}
	return cmp.Or(l.depart(), rank.suspend())
}

// Session is one of MPI's sessions.
type Session struct {
	lifecycle *Lifecycle
	buffer    func() *SendBuffer
}

// OpenSession waits for no other rank.
func (l *Lifecycle) OpenSession() (*Session, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// A later session may ask for any thread level.
	if err := l.addUserLocked(btl.ThreadMultiple, true); err != nil {
		return nil, err
	}
	return &Session{l, sync.OnceValue(func() *SendBuffer { return l.Rank().NewSendBuffer() })}, nil
}

// SendBuffer returns the session's buffer for buffered sends. It waits for the rank's start.
func (s *Session) SendBuffer() *SendBuffer { return s.buffer() }

// Finalize ends the session. The last user of the rank waits for all that it has sent to leave.
func (s *Session) Finalize() (err error) {
	l := s.lifecycle
	rank := l.rank.Load() // until there is one, nothing has been sent
	if rank != nil {
		err = s.buffer().Detach()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	last := l.users.Add(-1) == 0
	if last && rank != nil && !l.exiting {
		l.suspended = true
		return cmp.Or(err, rank.idle())
	}
	return cmp.Or(err, l.lingerLocked())
}

// ProcessSets lists the names of the process sets.
var ProcessSets = []string{"mpi://WORLD", "mpi://SELF"}

// ProcessSet returns the members of a process set. It does not wait for the rank's start.
func (l *Lifecycle) ProcessSet(name string) (*group.Group, error) {
	self := l.launcher.Self()
	switch {
	case strings.EqualFold(name, ProcessSets[0]):
		return new(group.Range(pmi.Proc{Job: self.Job}, l.launcher.Size())), nil
	case strings.EqualFold(name, ProcessSets[1]):
		return new(group.Range(self, 1)), nil
	}
	return nil, errs.New(errs.Arg, "pset is %q, but the process sets are %s", name, strings.Join(ProcessSets, " and "))
}
