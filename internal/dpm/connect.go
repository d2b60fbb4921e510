package dpm

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/rte/ports"
)

// Accept returns an intercommunicator with the next group to connect to a port of the root. Only
// the root's context and name matter, here and in Connect.
func Accept(ctx context.Context, c *core.Comm, name string, root int) (*core.Comm, error) {
	r := Of(c.Instance())
	return r.intercomm(ctx, c, root, errs.Port, func(ctx context.Context) (*ports.Conn, error) {
		port, err := r.port(name)
		if err != nil {
			return nil, err
		}
		return port.Accept(ctx)
	})
}

// Connect returns an intercommunicator with the group that accepts at a port.
func Connect(ctx context.Context, c *core.Comm, name string, root int) (*core.Comm, error) {
	r := Of(c.Instance())
	return r.intercomm(ctx, c, root, errs.Port, func(ctx context.Context) (*ports.Conn, error) {
		if _, limited := ctx.Deadline(); !limited { // the time starts only now, when all ranks of c have come
			limit := time.Duration(r.in.Params().Int(connectTimeout)) * time.Second
			var stop func()
			ctx, stop = context.WithTimeoutCause(ctx, limit, errs.New(errs.Port, "nobody accepted in %v; see %s", limit, connectTimeout.Name))
			defer stop()
			defer r.in.Occupy()()
		}
		return ports.Dial(ctx, name)
	})
}

// Join returns an intercommunicator with the process at the other end of a stream, which it
// leaves as it found it.
func (r *Rank) Join(stream io.ReadWriter) (*core.Comm, error) {
	if err := r.checkEnabled(); err != nil {
		return nil, err
	}
	alone, err := r.in.FromGroup(r.in.Self().Group(), "", nil) // another thread may be using self
	if err != nil {
		return nil, err
	}
	fresh, err := alone.IntercommOver(0, r.exchangeOver(errs.Other, func() (io.ReadWriter, error) {
		sealed, err := ports.Seal(stream)
		if err != nil {
			return nil, brokenOff(errs.Other, err)
		}
		return sealed, nil
	}))
	return fresh, cmp.Or(err, alone.Free())
}

// checkCollective checks the arguments that Accept, Connect and Spawn share.
func (r *Rank) checkCollective(c *core.Comm, root int) error {
	if root < 0 || root >= c.Size() {
		return errs.New(errs.Root, "the root is %d, which is not from 0 to %d", root, c.Size()-1)
	}
	return cmp.Or(c.CheckIntra(), r.checkEnabled())
}

// intercomm builds an intercommunicator over the connection that the root gets from open. A
// failure that has no class gets the given one.
func (r *Rank) intercomm(ctx context.Context, c *core.Comm, root int, class errs.Class,
	open func(context.Context) (*ports.Conn, error),
) (*core.Comm, error) {
	if err := r.checkCollective(c, root); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(r.alive, func() { cancel(context.Cause(r.alive)) })()
	if _, limited := ctx.Deadline(); c.Rank() == root && (limited || class == errs.Spawn) {
		defer r.in.Occupy()() // the wait ends by itself, so it is no deadlock
	}
	return c.IntercommOver(root, r.exchangeOver(class, func() (io.ReadWriter, error) {
		if err := context.Cause(ctx); err != nil {
			return nil, withClass(class, err)
		}
		conn, err := open(ctx)
		if err != nil {
			return nil, withClass(class, err)
		}
		context.AfterFunc(ctx, conn.Close)
		return conn, nil
	}))
}
