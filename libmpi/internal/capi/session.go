package capi

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/group"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// session is an MPI_Session. All of them, and the world model, share the one rank.
type session struct {
	reporter
	threadLevel string
	buffer      func() *core.SendBuffer // it waits for the rank's start
	attached    attachment
}

var sessions = table[session]{tag: tagSession}

func (c *call) session(i int) *session { return c.sessionAt(i, c.handle(i)) }

func (c *call) sessionAt(i int, h handle) *session {
	s := sessions.get(h)
	if s == nil {
		c.badHandle(errs.Session, i, h, abiSessionNull, "session")
		return nil
	}
	c.on = &s.reporter
	return s
}

func (s *session) sendBuffer() *core.SendBuffer {
	if s == nil {
		return nil
	}
	return s.buffer()
}

func (*call) mpiSessionInit(f *info, e *errhandler, out *handle) (err error) {
	*out = abiSessionNull
	s := &session{threadLevel: cmp.Or(f.word("thread_level"), btl.ThreadMultiple.String())}
	named := func(level btl.ThreadLevel) bool { return level.String() == s.threadLevel }
	if !slices.ContainsFunc(slices.Collect(maps.Values(threadLevels)), named) {
		return errs.New(errs.InfoValue, "thread_level is %q, which is not a name such as MPI_THREAD_MULTIPLE", s.threadLevel)
	}
	if err := e.suits(tagSession); err != nil {
		return err
	}
	lifecycle.Lock()
	defer lifecycle.Unlock()
	// A later session may ask for any level.
	if err := enter(btl.ThreadMultiple, true); err != nil {
		return err
	}
	lifecycle.watchExit.Do(host.WatchExit)
	s.buffer = sync.OnceValue(func() *core.SendBuffer { return awaitRank().NewSendBuffer() })
	s.handler.Store(e.hold())
	if s.handle, err = sessions.add(s); err != nil {
		return err
	}
	return store(out, s.handle)
}

func (c *call) mpiSessionFinalize(h *handle) error {
	s := c.sessionAt(0, *h)
	if s == nil {
		return c.err
	}
	var err error
	started := rankParams.Load() != nil // until then nothing has been sent
	if started {
		err = s.buffer().Detach()
	}
	sessions.remove(*h)
	s.handler.Load().release()
	*h = abiSessionNull
	lifecycle.Lock()
	defer lifecycle.Unlock()
	last := users.Add(-1) == 0
	if last && started && !lifecycle.exiting {
		lifecycle.suspended = true
		return cmp.Or(err, instance.Idle())
	}
	return cmp.Or(err, depart())
}

func (*call) mpiSessionGetInfo(s *session, out *handle) error {
	return publishInfo(out, hint{"thread_level", s.threadLevel}, memoryKinds())
}

var psets = []string{"mpi://WORLD", "mpi://SELF"}

// pset returns the members of a process set.
func pset(name string) (*group.Group, error) {
	switch {
	case strings.EqualFold(name, psets[0]):
		return new(group.Range(pmi.Proc{Job: job.Self().Job}, job.Size())), nil
	case strings.EqualFold(name, psets[1]):
		return new(group.Range(job.Self(), 1)), nil
	}
	return nil, errs.New(errs.Arg, "pset is %q, but the process sets are %s", name, strings.Join(psets, " and "))
}

func (*call) mpiSessionGetNumPsets(_ *session, _ *info, n *int32) error {
	return store(n, int32(len(psets)))
}

func (c *call) mpiSessionGetNthPset(_ *session, _ *info, n int, length *int32, _ uintptr) error {
	if n < 0 || n >= len(psets) {
		return errs.New(errs.Arg, "n is %d, but there are %d process sets", n, len(psets))
	}
	return c.putString(psets[n], 3, length)
}

func (*call) mpiSessionGetPsetInfo(_ *session, name string, out *handle) error {
	g, err := pset(name)
	if err != nil {
		return err
	}
	return publishInfo(out, hint{"mpi_size", strconv.Itoa(g.Size())})
}

func (*call) mpiGroupFromSessionPset(s *session, name string, out *handle) error {
	g, err := pset(name)
	if *out = abiGroupNull; err != nil {
		return err
	}
	return publishGroup(*g, s, out)
}

func (*call) mpiSessionCreateErrhandler(function uintptr, out *handle) error {
	return createErrhandler(tagSession, function, out)
}

func (*call) mpiSessionSetErrhandler(s *session, e *errhandler) error {
	return s.setErrhandler(tagSession, e)
}

func (*call) mpiSessionGetErrhandler(s *session, out *handle) error { return s.getErrhandler(out) }
func (c *call) mpiSessionCallErrhandler(_ *session, code int) error { return c.callErrhandler(code) }
