package deadlock

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/covey-mpi/covey/internal/base/lazy"
	"github.com/covey-mpi/covey/internal/base/shm"
)

// Each mpirun listens on a local socket, and tells whoever connects what its ranks are doing. Both
// ends check that the other is of the same user. The random part keeps another user from taking the name.
const statusSocket = "status/%d/%d/%s" // the user, the process and that part

var statusSockets = lazy.Regexp(`(?m)@covey/(status/(\d+)/(\d+)/\w+)$`)

const statusUsage = `Usage: covey status [PID...]

Says what each rank of your running jobs is doing. Run it on the host of their mpirun.
A process id chooses the job of that mpirun.
`

func (m *Monitor) serveStatus() {
	listener, err := shm.Listen(fmt.Sprintf(statusSocket, os.Geteuid(), os.Getpid(), rand.Text()))
	if err != nil {
		m.launcher.Warn("covey status will not find this job: " + err.Error())
		return
	}
	defer listener.Close()
	for conn, err := listener.Next(); err == nil; conn, err = listener.Next() {
		go func() {
			defer conn.Close()
			fmt.Fprintf(conn, "%s, -n %d\n%s\n", m.launcher.Program, m.launcher.Size, m.Report())
		}()
	}
}

// Status is the command covey status. It finds the sockets in /proc.
func Status(args []string, out io.Writer) error {
	for _, arg := range args {
		if arg == "--help" || arg == "-h" {
			_, err := io.WriteString(out, statusUsage)
			return err
		}
		if _, err := strconv.ParseUint(arg, 10, 31); err != nil {
			return fmt.Errorf("%q is not a process id; see covey status --help", arg)
		}
	}
	table, err := os.ReadFile("/proc/net/unix")
	if err != nil {
		return err
	}
	var shown []string
	var failures error
	for _, socket := range statusSockets().FindAllStringSubmatch(string(table), -1) {
		name, mine, pid := socket[1], socket[2] == strconv.Itoa(os.Geteuid()), socket[3]
		if mine && !slices.Contains(shown, pid) && (len(args) == 0 || slices.Contains(args, pid)) {
			shown, failures = append(shown, pid), errors.Join(failures, showStatus(name, pid, out))
		}
	}
	for _, pid := range args {
		if !slices.Contains(shown, pid) {
			failures = errors.Join(failures, fmt.Errorf("process %s is no mpirun of yours with a running job", pid))
		}
	}
	if len(args)+len(shown) == 0 {
		return errors.New("you have no mpirun with a running job on this host")
	}
	return failures
}

func showStatus(name, pid string, out io.Writer) error {
	conn, err := shm.Dial(name)
	if err != nil {
		return fmt.Errorf("cannot ask mpirun %s: %w", pid, err)
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(2 * reportTimeout)) // it fails only once closed
	text, err := io.ReadAll(conn)
	if err != nil || len(text) == 0 {
		return fmt.Errorf("mpirun %s does not answer; it has ended or is stopped", pid)
	}
	_, err = fmt.Fprintf(out, "mpirun %s: %s", pid, text)
	return err
}
