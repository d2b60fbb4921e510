package core

import (
	"cmp"
	"context"
	"io"
	"net"
	"time"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/rte/ports"
)

var (
	dynamicsEnabled = &param.Param{
		Name: "mpi_dynamics_enabled", Type: param.Bool, Default: "true", Level: param.UserAll, Scope: param.AllEqual,
		Help: "Whether ranks may spawn processes, open ports, connect to other jobs and publish names.",
	}
	connectTimeout = &param.Param{
		Name: "mpi_connect_timeout", Type: param.Size, Default: "180", Min: 1, Max: 1 << 30, Level: param.UserDetail,
		Help: "Seconds that a connect with no limit of its own waits for the owner of a port to accept it.",
	}
)

func (in *Instance) checkDynamics() error {
	if !in.params.Bool(dynamicsEnabled) {
		return errs.New(errs.UnsupportedOperation, "spawning, ports and published names are off, because %s is false (%s)",
			dynamicsEnabled.Name, in.params.Value(dynamicsEnabled).Source)
	}
	return nil
}

// classed gives a class to an error that has none.
func classed(class errs.Class, err error) error {
	if errs.ClassOf(err) != errs.Other {
		return err
	}
	return errs.New(class, "%w", err)
}

func (in *Instance) openPort(onNetwork bool) (port *ports.Port, err error) {
	var listeners []net.Listener
	if onNetwork {
		if listeners, err = btl.Listen(in.params, in.abroad.env.Transports); err != nil {
			return nil, err
		}
	}
	return ports.Open(in.abroad.alive, listeners)
}

// OpenPort returns the name of a new port, at which this rank can accept other jobs.
func (in *Instance) OpenPort() (string, error) {
	if err := in.checkDynamics(); err != nil {
		return "", err
	}
	port, err := in.openPort(true)
	if err != nil {
		return "", errs.New(errs.Port, "cannot open a port: %w", err)
	}
	in.engine.Lock()
	defer in.engine.Unlock()
	in.abroad.ports[port.Name] = port
	return port.Name, nil
}

// port needs the lock.
func (in *Instance) port(name string) (*ports.Port, error) {
	if port := in.abroad.ports[name]; port != nil {
		return port, nil
	}
	return nil, errs.New(errs.Port, "this rank has no open port of that name") // the name holds a secret
}

// ClosePort closes a port. Connects that wait for it fail.
func (in *Instance) ClosePort(name string) error {
	in.engine.Lock()
	defer in.engine.Unlock()
	port, err := in.port(name)
	if err == nil {
		port.Close()
		delete(in.abroad.ports, name)
	}
	return cmp.Or(in.checkDynamics(), err)
}

// Accept returns an intercommunicator with the next group to connect to a port of the root. Only
// the root's context and name matter, here and in the calls like it.
func (c *Comm) Accept(ctx context.Context, name string, root int) (*Comm, error) {
	return c.meet(ctx, root, errs.Port, func(ctx context.Context) (*ports.Line, error) {
		c.instance.engine.Lock()
		port, err := c.instance.port(name)
		if c.unlock(); err != nil {
			return nil, err
		}
		return port.Accept(ctx)
	})
}

// Connect returns an intercommunicator with the group that accepts at a port.
func (c *Comm) Connect(ctx context.Context, name string, root int) (*Comm, error) {
	if _, limited := ctx.Deadline(); !limited {
		limit := time.Duration(c.instance.params.Int(connectTimeout)) * time.Second
		var stop func()
		ctx, stop = context.WithTimeoutCause(ctx, limit, errs.New(errs.Port, "nobody accepted in %v; see %s", limit, connectTimeout.Name))
		defer stop()
	}
	return c.meet(ctx, root, errs.Port, func(ctx context.Context) (*ports.Line, error) { return ports.Dial(ctx, name) })
}

func (c *Comm) checkMeeting(root int) error {
	if root < 0 || root >= c.Size() {
		return errs.New(errs.Root, "the root is %d, which is not from 0 to %d", root, c.Size()-1)
	}
	return cmp.Or(c.CheckIntra(), c.instance.checkDynamics())
}

// meet is a bridge over the line that the root gets from open.
func (c *Comm) meet(ctx context.Context, root int, class errs.Class, open func(context.Context) (*ports.Line, error)) (*Comm, error) {
	if err := c.checkMeeting(root); err != nil {
		return nil, err
	}
	in := c.instance
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(in.abroad.alive, func() { cancel(context.Cause(in.abroad.alive)) })()
	if _, limited := ctx.Deadline(); c.Rank() == root && (limited || class == errs.Spawn) {
		defer in.Occupy()() // the wait ends by itself, so it is no deadlock
	}
	var line *ports.Line
	return c.bridge(root, func(out []byte) (answer []byte, err error) {
		if line == nil {
			err = in.awaitOutside(func() (err error) {
				if err = context.Cause(ctx); err == nil {
					line, err = open(ctx)
				}
				return err
			})
			if err != nil {
				return nil, classed(class, err)
			}
			context.AfterFunc(ctx, line.Close)
		}
		return in.swapOver(line, class, out)
	})
}

func (in *Instance) swapOver(stream io.ReadWriter, class errs.Class, out []byte) (answer []byte, err error) {
	err = in.awaitOutside(func() (err error) {
		answer, err = ports.Swap(stream, out)
		return err
	})
	if err != nil {
		return nil, errs.New(class, "the exchange with the other side broke off: %w", err)
	}
	return answer, nil
}

// Join returns an intercommunicator with the process at the other end of a stream, which it
// leaves as it found it.
func (in *Instance) Join(stream io.ReadWriter) (*Comm, error) {
	if err := in.checkDynamics(); err != nil {
		return nil, err
	}
	alone, err := in.fromGroup(in.self.Group(), named("join", ""), nil) // another thread may be using self
	if err != nil {
		return nil, err
	}
	fresh, err := alone.bridge(0, func(out []byte) ([]byte, error) { return in.swapOver(stream, errs.Other, out) })
	return fresh, cmp.Or(err, alone.Free())
}

// Publish lets the jobs of this user look up a port by the name of a service.
func (in *Instance) Publish(service, port string) error {
	_, err := in.directory(errs.Service, ports.Command{Op: ports.Publish, Service: service, Port: port})
	return err
}

// Unpublish undoes Publish.
func (in *Instance) Unpublish(service, port string) error {
	_, err := in.directory(errs.Service, ports.Command{Op: ports.Unpublish, Service: service, Port: port})
	return err
}

// Lookup returns the port that was published for a service.
func (in *Instance) Lookup(service string) (string, error) {
	return in.directory(errs.Name, ports.Command{Op: ports.Lookup, Service: service})
}

func (in *Instance) directory(class errs.Class, command ports.Command) (port string, err error) {
	if err := in.checkDynamics(); err != nil {
		return "", err
	}
	if mpirun, ok := in.pmi.(pmi.Mpirun); ok {
		port, err = mpirun.Command(ports.Encode(command))
	} else {
		port, err = in.abroad.names.Do(command)
	}
	return port, classed(class, err)
}
