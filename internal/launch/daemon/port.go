package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"time"

	"github.com/covey-mpi/covey/internal/base/seal"
	"github.com/covey-mpi/covey/internal/rte/ports"
)

// A daemon that a Starter runs gets its link through a port. Its parent's agent is then a second
// process of this program, which joins that port to its standard streams as ssh would.
const (
	// ListenFlag and ConnectFlag are the one argument of this program when it is to run Listen or Connect.
	ListenFlag  = "--listening-daemon"
	ConnectFlag = "--connect-to-daemon"
	// EnvPortRange gives Listen the lowest tcp port to try and how many, such as "2000 100".
	EnvPortRange = "COVEY_DAEMON_PORTS"
	// EnvManyTasks tells Listen that srun may have started several on its host, of which the first is to stay.
	EnvManyTasks = "COVEY_DAEMON_TASKS"

	envPort      = "COVEY_DAEMON_PORT"
	announcement = "covey daemon listens at "
	// listenTime ends a daemon whose mpirun has died before it could connect.
	listenTime = 10 * time.Minute
)

// Listen is a daemon that a Starter has started. Its port takes one connection.
func Listen() error {
	if os.Getenv(EnvManyTasks) != "" && os.Getenv("SLURM_LOCALID") != "0" {
		return nil
	}
	listeners, err := listenOnNetwork()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(context.Background(), listenTime, errors.New("mpirun has not connected"))
	defer cancel()
	port, err := ports.Open(ctx, listeners)
	if err != nil {
		return err
	}
	fmt.Printf("%s%s %s\n", announcement, port.Name, os.Getenv("SLURMD_NODENAME"))
	conn, err := port.Accept(ctx)
	port.Close()
	if err != nil {
		return err
	}
	return serve(conn, leftOpen{conn})
}

// leftOpen is a connection that its writer cannot close. Closing it with unread heartbeats would reset
// it, and the parent could lose the last messages.
type leftOpen struct{ io.Writer }

func (leftOpen) Close() error { return nil }

// listenOnNetwork listens on each address by which another host might reach this one.
func listenOnNetwork() (listeners []net.Listener, err error) {
	interfaces, err := net.InterfaceAddrs()
	if err != nil {
		return nil, err
	}
	var addresses []netip.Addr
	for _, a := range interfaces {
		if prefix, err := netip.ParsePrefix(a.String()); err == nil && prefix.Addr().IsGlobalUnicast() {
			addresses = append(addresses, prefix.Addr())
		}
	}
	first, count := 0, 1
	_, _ = fmt.Sscan(os.Getenv(EnvPortRange), &first, &count) // without it, the kernel chooses
	for _, address := range addresses {
		for port := first; port < min(first+count, 1<<16); port++ {
			if listener, err := net.Listen("tcp", netip.AddrPortFrom(address, uint16(port)).String()); err == nil {
				listeners = append(listeners, listener)
				break
			}
		}
	}
	return listeners, nil
}

// Connect joins its standard streams to the daemon whose port the environment names, until either ends.
func Connect() error {
	conn, err := ports.Dial(context.Background(), os.Getenv(envPort))
	if err != nil {
		return fmt.Errorf("%w; if a firewall is in the way, set btl_tcp_port_min_v4 or use --mca plm ssh", err)
	}
	ended := make(chan error, 2)
	go func() {
		if _, err := io.Copy(conn, os.Stdin); err == nil { // after an error there may still be messages to read
			ended <- nil
		}
	}()
	go func() {
		_, err := io.Copy(os.Stdout, conn)
		ended <- err
	}()
	if err := <-ended; errors.Is(err, seal.ErrAltered) { // the parent learns of any other from the end of the stream
		return err
	}
	return nil
}
