package dpm

import (
	"cmp"
	"net"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/rte/ports"
)

// OpenPort returns the name of a new port, at which this rank can accept other jobs.
func (r *Rank) OpenPort() (string, error) {
	if err := r.checkEnabled(); err != nil {
		return "", err
	}
	port, err := r.openPort(true)
	if err != nil {
		return "", errs.New(errs.Port, "cannot open a port: %w", err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ports[port.Name] = port
	return port.Name, nil
}

func (r *Rank) openPort(onNetwork bool) (port *ports.Port, err error) {
	var listeners []net.Listener
	if onNetwork {
		listeners, err = r.in.Peers().Listen()
		if err != nil {
			return nil, err
		}
	}
	return ports.Open(r.alive, listeners)
}

func (r *Rank) port(name string) (*ports.Port, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if port := r.ports[name]; port != nil {
		return port, nil
	}
	return nil, errs.New(errs.Port, "this rank has no open port of that name") // the name holds a secret
}

// ClosePort closes a port. Connects that wait for it fail.
func (r *Rank) ClosePort(name string) error {
	port, err := r.port(name)
	if err != nil {
		return cmp.Or(r.checkEnabled(), err)
	}
	port.Close()
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.ports, name)
	return nil
}

// Publish lets the jobs of this user look up a port by the name of a service.
func (r *Rank) Publish(service, port string) error {
	_, err := r.nameCommand(errs.Service, ports.Command{Op: ports.Publish, Service: service, Port: port})
	return err
}

// Unpublish undoes Publish.
func (r *Rank) Unpublish(service, port string) error {
	_, err := r.nameCommand(errs.Service, ports.Command{Op: ports.Unpublish, Service: service, Port: port})
	return err
}

// Lookup returns the port that was published for a service.
func (r *Rank) Lookup(service string) (string, error) {
	return r.nameCommand(errs.Name, ports.Command{Op: ports.Lookup, Service: service})
}

// nameCommand has mpirun run a command on published names. A rank with no mpirun runs it itself.
func (r *Rank) nameCommand(class errs.Class, command ports.Command) (port string, err error) {
	if err := r.checkEnabled(); err != nil {
		return "", err
	}
	if mpirun, ok := r.in.Launcher().(pmi.Mpirun); ok {
		port, err = mpirun.Command(ports.Encode(command))
	} else {
		port, err = r.names.Do(command)
	}
	return port, withClass(class, err)
}
