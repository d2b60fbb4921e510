package capi

import (
	"context"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/dpm"
)

func (*call) mpiOpenPort(_ *info, out text) error {
	port, err := dpm.Of(awaitRank()).OpenPort()
	out.set(port, abiMaxPortName)
	return err
}

func (*call) mpiClosePort(port string) error { return dpm.Of(awaitRank()).ClosePort(port) }

// portArguments returns the root's port and time limit. Bad ones fail the call on every rank, by way of the context.
func (c *call) portArguments(f *info, root int, m *comm) (ctx context.Context, port string, stop func()) {
	ctx, fail := context.WithCancelCause(context.Background())
	stop = func() { fail(nil) }
	if m.Rank() != root {
		return ctx, "", stop
	}
	port, limit := c.string(0), f.word("timeout")
	seconds, err := strconv.ParseFloat(limit, 64)
	switch {
	case c.err != nil:
		fail(c.err)
	case limit == "":
	case err != nil || !(seconds > 0 && seconds < 1e9):
		fail(errs.New(errs.InfoValue, "timeout is %q, which is not a positive number of seconds", limit))
	default:
		ctx, stop = context.WithTimeoutCause(ctx, time.Duration(seconds*float64(time.Second)), errs.New(errs.Port, "nobody came in %s s", limit))
	}
	return ctx, port, stop
}

func (c *call) mpiCommAccept(_ uintptr, f *info, root int, m *comm, out *handle) error {
	ctx, port, stop := c.portArguments(f, root, m)
	defer stop()
	return m.child(nil, out).publish(dpm.Accept(ctx, m.Comm, port, root))
}

func (c *call) mpiCommConnect(_ uintptr, f *info, root int, m *comm, out *handle) error {
	ctx, port, stop := c.portArguments(f, root, m)
	defer stop()
	return m.child(nil, out).publish(dpm.Connect(ctx, m.Comm, port, root))
}

func (*call) mpiCommJoin(fd int, out *handle) error {
	*out = abiCommNull
	_, err := unix.Getpeername(fd)
	if err == nil {
		fd, err = unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	}
	if err != nil {
		return errs.New(errs.Arg, "fd is not a connected socket: %w", err)
	}
	socket := os.NewFile(uintptr(fd), "the socket")
	defer socket.Close()
	if err := notRunning(); err != nil {
		return err
	}
	handler := initialHandler()
	if r := fallback(); r != nil {
		handler = r.handler.Load()
	}
	return newComm{handler: handler, out: out}.publish(dpm.Of(awaitRank()).Join(socket))
}

func (c *call) portName(i int) string {
	port := c.string(i)
	if c.err == nil && len(port) >= abiMaxPortName {
		c.err = errs.New(errs.Port, "the port's name has %d characters, and may have %d", len(port), abiMaxPortName-1)
	}
	return port
}

func (*call) mpiPublishName(service string, _ *info, port string) error {
	return dpm.Of(awaitRank()).Publish(service, port)
}

func (*call) mpiUnpublishName(service string, _ *info, port string) error {
	return dpm.Of(awaitRank()).Unpublish(service, port)
}

func (*call) mpiLookupName(service string, _ *info, out text) error {
	port, err := dpm.Of(awaitRank()).Lookup(service)
	out.set(port, abiMaxPortName)
	return err
}
