package ports

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"
)

// Op is a kind of command.
type Op int

// The commands.
const (
	Lookup Op = iota
	Publish
	Unpublish
	Spawn // it lasts as long as the new job
)

// Command is what mpirun does for a rank. A rank that has no mpirun runs its own.
type Command struct {
	Op      Op
	Service string
	Port    string // of the service, or for a spawn the one that the new job connects to
	Dir     string // the folder of the rank that spawns
	Apps    []App
}

// App is one program of a spawned job. Its settings are those of mpirun's flags.
type App struct {
	Argv, Env                  []string
	Ranks                      int
	Hosts, Hostfile, Dir, Path string
}

// SpawnRequest is all that the launcher of a spawned job is told.
type SpawnRequest struct {
	Command
	// Inherited is the settings that mpirun passes on, in a type that only launchers know. It is nil
	// if the rank has no mpirun.
	Inherited any
}

// Encode returns the bytes of a command, a request or a result. It uses gob, since JSON would change
// an argument that is not UTF-8.
func Encode(value any) []byte {
	var out bytes.Buffer
	if err := gob.NewEncoder(&out).Encode(value); err != nil {
		panic(err) // only its type can be at fault
	}
	return out.Bytes()
}

// Decode is the inverse of Encode.
func Decode(data []byte, value any) error { return gob.NewDecoder(bytes.NewReader(data)).Decode(value) }

// LauncherFlag is the one argument of covey when it is to launch a spawned job. Its standard input
// is a socket, which brings a SpawnRequest and takes back a Result. The job ends when that socket
// closes, unless a byte comes first.
const LauncherFlag = "--spawned"

// Result is how a spawned job ended.
type Result struct {
	Status  int
	Reason  string
	Started bool // its ranks had started MPI, so its failure is not just that of the spawn
}

// Err returns what to tell a parent that the job has not connected to.
func (r Result) Err() error {
	if r.Status == 0 {
		return errors.New("the processes exited without calling MPI_Init")
	}
	return errors.New(r.Reason)
}

// Launcher is the process that runs a spawned job.
type Launcher struct {
	command *exec.Cmd
	control *net.UnixConn
}

// Start starts a launcher, which shares this process's standard output and error.
func Start(covey string, environ []string, request SpawnRequest) (*Launcher, error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	ours, theirs := os.NewFile(uintptr(ends[0]), "control"), os.NewFile(uintptr(ends[1]), "control")
	defer ours.Close()
	defer theirs.Close()
	control, err := net.FileConn(ours)
	if err != nil {
		return nil, err
	}
	l := &Launcher{exec.Command(covey, LauncherFlag), control.(*net.UnixConn)}
	l.command.Env, l.command.Stdin, l.command.Stdout, l.command.Stderr = environ, theirs, os.Stdout, os.Stderr
	if err := l.command.Start(); err != nil {
		control.Close()
		return nil, fmt.Errorf("cannot start a launcher: %w", err)
	}
	theirs.Close()
	_, _ = control.Write(Encode(request)) // Wait reports a launcher that has gone
	return l, nil
}

// Wait returns when the job and its launcher have ended.
func (l *Launcher) Wait() Result {
	defer l.control.Close()
	var result Result
	if data, _ := io.ReadAll(l.control); Decode(data, &result) != nil {
		result = Result{Status: 1, Reason: "the launcher of a spawned job died", Started: true}
	}
	_ = l.command.Wait() // the result tells more
	if l.command.ProcessState == nil {
		_ = l.command.Process.Release() // something else in the process has reaped it
	}
	return result
}

// Stop ends the job, as the end of this process would.
func (l *Launcher) Stop() { _ = l.control.CloseWrite() }

// Detach lets the job outlive this process.
func (l *Launcher) Detach() { _, _ = l.control.Write([]byte{0}) }

// Signal passes on a signal, unless the launcher has ended.
func (l *Launcher) Signal(s os.Signal) { _ = l.command.Process.Signal(s) }
