package ports

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/covey-mpi/covey/internal/base/shm"
)

// Names publishes the names of ports to all jobs of this user on this host. Each is a local
// socket that tells its callers the port, so none outlives its publisher.
type Names struct {
	mu        sync.Mutex           // guards published
	published map[[2]string]func() // by service and port: the function that withdraws the name
}

func socketOf(service string) string {
	return fmt.Sprintf("name/%d/%x", os.Geteuid(), sha256.Sum224([]byte(service)))
}

func (n *Names) publish(service, port string) error {
	listener, err := shm.Listen(socketOf(service))
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("the service %.80q has already been published", service)
	}
	if err != nil {
		return err
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		defer listener.Close()
		for conn, err := listener.Next(); err == nil; conn, err = listener.Next() {
			_, _ = io.WriteString(conn, port) // the caller may have gone
			conn.Close()
		}
	})
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.published == nil {
		n.published = map[[2]string]func(){}
	}
	n.published[[2]string{service, port}] = func() {
		listener.Close()
		serving.Wait()
	}
	return nil
}

func (n *Names) unpublish(service, port string) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	withdraw := n.published[[2]string{service, port}]
	if withdraw == nil {
		return fmt.Errorf("this job has not published the service %.80q with that port", service)
	}
	withdraw()
	delete(n.published, [2]string{service, port})
	return nil
}

// Close withdraws every name.
func (n *Names) Close() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, withdraw := range n.published {
		withdraw()
	}
	n.published = nil
}

func lookUp(service string) (string, error) {
	unknown := fmt.Errorf("no job of this user has published the service %.80q", service)
	conn, err := shm.Dial(socketOf(service))
	if errors.Is(err, syscall.ECONNREFUSED) {
		return "", unknown
	}
	if err != nil {
		return "", err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(handshakeTime)) // it fails only once closed
	port, err := io.ReadAll(conn)
	if errors.Is(err, syscall.ECONNRESET) {
		return "", unknown
	}
	return string(port), err
}

// Do runs a command that is not a spawn.
func (n *Names) Do(c Command) (port string, err error) {
	switch c.Op {
	case Publish:
		return "", n.publish(c.Service, c.Port)
	case Unpublish:
		return "", n.unpublish(c.Service, c.Port)
	default:
		return lookUp(c.Service)
	}
}
