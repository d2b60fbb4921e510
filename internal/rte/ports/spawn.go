package ports

import (
	"bufio"
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"

	"github.com/covey-mpi/covey/internal/rte/pmi"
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
	// Own, if it is not 0, says that Argv runs that program of the spawning job, counted from 1. One that
	// mpirun has built or sent is then sent again, since no host has kept it.
	Own int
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
// closes, unless it has been detached. Meanwhile losses travel both ways.
const LauncherFlag = "--spawned"

// Result is how a spawned job ended.
type Result struct {
	Status  int
	Reason  string
	Started bool // its ranks had started MPI, so its failure is not just that of the spawn
	// Survived says that some rank of the job, or of one that it spawned, was not lost.
	Survived bool
	// Loss, if it is set, makes this no result but news of a job that is still running.
	Loss *Loss
}

// Loss is what the launchers of jobs that tolerate losses tell each other.
type Loss struct {
	Procs []pmi.Proc
	Host  string // the name of a host that is gone, or ""
}

// The bytes that start what a launcher is told after its request.
const (
	detachByte = iota
	lossByte
)

// Follow reads that to its end, and reports whether the job has been detached.
func Follow(control *bufio.Reader, lost func(Loss)) (detached bool) {
	for {
		kind, err := control.ReadByte()
		if err != nil || kind == detachByte {
			return err == nil
		}
		var loss Loss
		if gob.NewDecoder(control).Decode(&loss) != nil {
			return false
		}
		lost(loss)
	}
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
	ends, err := socketPair()
	if err != nil {
		return nil, err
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

// Wait returns when the job and its launcher have ended. Meanwhile it calls lost with their losses.
func (l *Launcher) Wait(lost func(Loss)) Result {
	defer l.control.Close()
	var result Result
	for in := bufio.NewReader(l.control); ; result = (Result{}) {
		if gob.NewDecoder(in).Decode(&result) != nil {
			result = Result{Status: 1, Reason: "the launcher of a spawned job died", Started: true}
		}
		if result.Loss == nil {
			break
		}
		lost(*result.Loss)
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
func (l *Launcher) Detach() { _, _ = l.control.Write([]byte{detachByte}) }

// Tell passes on a loss, unless the launcher has ended.
func (l *Launcher) Tell(loss Loss) { _, _ = l.control.Write(append([]byte{lossByte}, Encode(loss)...)) }

// Signal passes on a signal, unless the launcher has ended.
func (l *Launcher) Signal(s os.Signal) { _ = l.command.Process.Signal(s) }
