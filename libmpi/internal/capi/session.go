package capi

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/mca/btl"
)

// session is an MPI_Session.
type session struct {
	*core.Session
	reporter
	threadLevel string
	attached    attachment
}

var (
	sessions  = table[session]{tag: tagSession}
	watchExit sync.Once
)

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
	return s.SendBuffer()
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
	prepareStart()
	s.Session, err = lifecycle.OpenSession()
	if err != nil {
		return err
	}
	watchExit.Do(host.WatchExit)
	s.handler.Store(e.hold())
	s.handle, err = sessions.add(s)
	if err != nil {
		return err
	}
	return store(out, s.handle)
}

func (c *call) mpiSessionFinalize(h *handle) error {
	s := c.sessionAt(0, *h)
	if s == nil {
		return c.err
	}
	sessions.remove(*h)
	s.handler.Load().release()
	*h = abiSessionNull
	unlistComms()
	if world != nil {
		world.list()
		self.list()
	}
	return s.Finalize()
}

func (*call) mpiSessionGetInfo(s *session, out *handle) error {
	return publishInfo(out, hint{"thread_level", s.threadLevel}, memoryKinds())
}

func (*call) mpiSessionGetNumPsets(_ *session, _ *info, n *int32) error {
	return store(n, int32(len(core.ProcessSets)))
}

func (c *call) mpiSessionGetNthPset(_ *session, _ *info, n int, length *int32, _ uintptr) error {
	if n < 0 || n >= len(core.ProcessSets) {
		return errs.New(errs.Arg, "n is %d, but there are %d process sets", n, len(core.ProcessSets))
	}
	return c.putString(core.ProcessSets[n], 3, length)
}

func (*call) mpiSessionGetPsetInfo(_ *session, name string, out *handle) error {
	g, err := lifecycle.ProcessSet(name)
	if err != nil {
		return err
	}
	return publishInfo(out, hint{"mpi_size", strconv.Itoa(g.Size())})
}

func (*call) mpiGroupFromSessionPset(s *session, name string, out *handle) error {
	g, err := lifecycle.ProcessSet(name)
	*out = abiGroupNull
	if err != nil {
		return err
	}
	return publishGroup(*g, s, out)
}
