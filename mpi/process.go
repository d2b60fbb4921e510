package mpi

import (
	"cmp"
	"context"
	"io"
	"strings"
	"sync"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/dpm"
	"github.com/covey-mpi/covey/internal/rte/ports"
)

// The classes of errors between jobs.
var (
	ErrSpawn   error = errs.Spawn   // the new job did not start
	ErrPort    error = errs.Port    // the port is closed or out of reach, or nobody came to it in time
	ErrService error = errs.Service // the service has already been published
	ErrName    error = errs.Name    // the service has not been published
)

// Command is one program of a job to spawn.
type Command struct {
	// Path is an executable, or a Go package to build first, as for covey run.
	Path string
	Args []string
	// Ranks is how many to start; 0 means 1.
	Ranks int
	// Dir is the folder to start in; by default, that of the root.
	Dir string
	// Env adds variables, as NAME=VALUE, to those that the root's own job was started with.
	Env []string
	// Hosts are those to use, each as NAME or NAME:SLOTS; by default, the free slots of the root's job.
	Hosts []string
}

// Spawn starts a new job, and returns an intercommunicator with it, which that job gets from
// [Comm.Parent]. It is collective. Here and in [Comm.Accept] and [Comm.Connect], the context and
// the arguments after root matter only on the root, whose failure is that of every rank.
//
// If a process of the other job dies, calls that depend on it fail with [ErrProcAborted].
func (c *Comm) Spawn(ctx context.Context, root int, commands ...Command) (*Comm, error) {
	apps := make([]ports.App, len(commands))
	for i, command := range commands {
		apps[i] = ports.App{
			Argv: append([]string{command.Path}, command.Args...), Ranks: cmp.Or(command.Ranks, 1),
			Dir: command.Dir, Env: command.Env, Hosts: strings.Join(command.Hosts, ","),
		}
	}
	return c.construct("Spawn", func() (*core.Comm, error) {
		fresh, _, err := dpm.Spawn(ctx, c.inner, root, apps, nil)
		return fresh, err
	})
}

// Parent returns the intercommunicator with the ranks that spawned this job. It is nil if none
// did, and once it has been freed.
func (c *Comm) Parent() *Comm {
	if dpm.Of(c.inner.Instance()).Parent() == nil {
		return nil
	}
	return c.parent()
}

// Disconnect waits for all ranks of c, and frees it. Jobs that share no other communicator are
// then independent. Otherwise [Main] returns only once the other job has all that was sent to it.
// It does nothing for nil.
func (c *Comm) Disconnect() error {
	if c == nil {
		return nil
	}
	return c.agent().CloseCollectively(func() error {
		return c.run("Disconnect", func() error {
			if err := c.inner.Disconnect(); err != nil {
				return err
			}
			return c.inner.Free()
		})
	})
}

// Port is where other jobs can connect to the rank that opened it.
type Port struct {
	comm *Comm
	name string

	mu       sync.Mutex
	services []string
}

// OpenPort opens a port of this rank, on its host and on the network.
func (c *Comm) OpenPort() (*Port, error) {
	name, err := dpm.Of(c.core().Instance()).OpenPort()
	if err != nil {
		return nil, c.wrap("OpenPort", err)
	}
	return &Port{comm: c, name: name}, nil
}

// Name returns the text to give to [Comm.Connect]. Whoever has it can connect, so treat it as a password.
func (p *Port) Name() string { return p.name }

// Publish lets this user's jobs find the port with [Comm.Lookup], until it is closed.
func (p *Port) Publish(service string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	err := dpm.Of(p.comm.core().Instance()).Publish(service, p.name)
	if err == nil {
		p.services = append(p.services, service)
	}
	return p.comm.wrap("Port.Publish", err)
}

// Close withdraws the port and its services. Calls that wait at it fail; connected jobs stay so.
func (p *Port) Close() (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	rank := dpm.Of(p.comm.core().Instance())
	for _, service := range p.services {
		err = cmp.Or(err, rank.Unpublish(service, p.name))
	}
	p.services = nil
	return p.comm.wrap("Port.Close", cmp.Or(err, rank.ClosePort(p.name)))
}

// Lookup returns the name of the port that was published as a service.
func (c *Comm) Lookup(service string) (string, error) {
	name, err := dpm.Of(c.core().Instance()).Lookup(service)
	return name, c.wrap("Lookup", err)
}

// Accept waits for a group to connect to the root's port, and returns an intercommunicator with
// it. It is collective.
func (c *Comm) Accept(ctx context.Context, root int, port *Port) (*Comm, error) {
	return c.construct("Accept", func() (*core.Comm, error) { return dpm.Accept(ctx, c.core(), cmp.Or(port, &Port{}).name, root) })
}

// Connect returns an intercommunicator with the group that accepts at a port. It is collective. A
// context with no deadline gets that of the parameter mpi_connect_timeout.
func (c *Comm) Connect(ctx context.Context, root int, port string) (*Comm, error) {
	return c.construct("Connect", func() (*core.Comm, error) { return dpm.Connect(ctx, c.core(), port, root) })
}

// Join returns an intercommunicator between this rank alone and the one that calls Join at the
// other end of a connection. The connection is then free for other use.
func (c *Comm) Join(conn io.ReadWriter) (*Comm, error) {
	return c.apart().construct("Join", func() (*core.Comm, error) { return dpm.Of(c.inner.Instance()).Join(conn) })
}
