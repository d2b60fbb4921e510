//go:build linux && !portable

// Covey is the one program of Covey MPI. It also answers to the names mpirun, mpiexec,
// ompi_info, mpicc, mpicxx, mpifort and mpijavac.
package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/covey-mpi/covey/cmd/covey/internal/doctor"
	"github.com/covey-mpi/covey/cmd/covey/internal/mpicc"
	"github.com/covey-mpi/covey/cmd/covey/internal/ompiinfo"
	"github.com/covey-mpi/covey/cmd/covey/internal/tune"
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/version"
	"github.com/covey-mpi/covey/internal/components"
	"github.com/covey-mpi/covey/internal/launch"
	"github.com/covey-mpi/covey/internal/launch/daemon"
	"github.com/covey-mpi/covey/internal/rte/ports"
	"github.com/covey-mpi/covey/internal/tools/deadlock"
)

const usage = `Usage: covey COMMAND [ARGUMENT...]

  run      run a job (also named mpirun and mpiexec)
  status   say what the ranks of your running jobs are doing
  doctor   check a cluster: its devices, transports and speed
  tune     time the collectives' algorithms, and print a rule file
  info     list components and parameters (ompi_info)
  cc, cxx  compile a C or C++ program (mpicc, mpicxx)
  fort     compile a Fortran program (mpifort, mpif90, mpif77)
  javac    compile a Java program (mpijavac)
  version  print the version
  manual   print mpirun's manual page, for "man -l -"
  completion SHELL
           print a script that completes these commands in bash or zsh

"covey run --help" says more, as do doctor, tune and info.
`

// commands maps the program's other names to its commands.
var commands = map[string]string{
	"mpirun": "run", "mpiexec": "run", "ompi_info": "info", "mpicc": "cc", "mpicxx": "cxx", "mpic++": "cxx", "mpiCC": "cxx",
	"mpifort": "fort", "mpif90": "fort", "mpif77": "fort", "mpijavac": "javac",
}

// commandNamed also knows the names that the Debian package puts beside another MPI's.
func commandNamed(name string) (command string, ok bool) {
	command, ok = commands[strings.TrimSuffix(name, ".covey")]
	return command, ok
}

// internalFlags are the arguments with which Covey starts this program itself, under any name.
var internalFlags = []string{launch.DaemonFlag, daemon.ListenFlag, daemon.ConnectFlag, daemon.HeartbeatFlag, daemon.HoldFlag, ports.LauncherFlag, doctor.RankFlag}

func main() {
	name, args := filepath.Base(os.Args[0]), os.Args[1:]
	command, ok := commandNamed(name)
	if !ok && len(args) > 0 || len(args) == 1 && slices.Contains(internalFlags, args[0]) {
		command, args = args[0], args[1:]
	}
	if err := run(command, args); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		os.Exit(1)
	}
}

// fullProgram returns this program, which is static, as make builds it again with the C library's
// optional components. Without that one it returns this one.
func fullProgram(executable, prefix string) string {
	full := filepath.Join(prefix, "lib", "covey-info")
	if _, err := os.Stat(full); err != nil || filepath.Base(executable) == "covey-info" {
		return executable
	}
	return full
}

// loadFrameworks includes the components that a rank with this environment would load.
func loadFrameworks(environ []string) []*param.Framework {
	return slices.Concat(components.Load(environ).Frameworks(), launch.Frameworks)
}

func run(command string, args []string) error {
	// The installation is wherever this program is, so the tree can be moved.
	executable, err := os.Executable()
	if err != nil {
		return err
	}
	prefix := filepath.Dir(filepath.Dir(executable))
	frameworks := slices.Concat(components.ForLauncher(), launch.Frameworks)
	switch command {
	case "run":
		os.Exit(launch.Main(args, launch.Config{Frameworks: frameworks, Executable: executable, Prefix: prefix}))
	case ports.LauncherFlag:
		return launch.Spawned(launch.Config{Frameworks: frameworks, Executable: executable, Prefix: prefix})
	case launch.DaemonFlag:
		return daemon.Main()
	case daemon.ListenFlag:
		return daemon.Listen()
	case daemon.ConnectFlag:
		return daemon.Connect()
	case daemon.HeartbeatFlag:
		return daemon.Heartbeat()
	case daemon.HoldFlag:
		return daemon.Hold()
	case "status":
		return deadlock.Status(args, os.Stdout)
	case "doctor":
		os.Exit(doctor.Main(args, launch.Config{Frameworks: frameworks, Executable: executable, Prefix: prefix}, fullProgram(executable, prefix)))
	case doctor.RankFlag:
		return doctor.Rank(loadFrameworks(os.Environ()))
	case "tune":
		status, err := tune.Main(args, launch.Config{Frameworks: frameworks, Executable: executable, Prefix: prefix}, fullProgram(executable, prefix))
		if err != nil {
			return err
		}
		os.Exit(status)
	case tune.RankFlag:
		return tune.Rank(args)
	case "info":
		if full := fullProgram(executable, prefix); full != executable {
			return syscall.Exec(full, os.Args, os.Environ())
		}
		config := ompiinfo.Config{Frameworks: loadFrameworks, Prefix: prefix, Environ: os.Environ()}
		return ompiinfo.Main(args, config, os.Stdout, os.Stderr)
	case "cc":
		return mpicc.Main(args, mpicc.C, prefix)
	case "cxx":
		return mpicc.Main(args, mpicc.CXX, prefix)
	case "fort":
		return mpicc.Main(args, mpicc.Fortran, prefix)
	case "javac":
		return mpicc.Javac(args, prefix)
	case "manual":
		fmt.Print(launch.Manual())
	case "completion":
		return printCompletionScript(args)
	case completeFlag:
		printCompletions(strings.Join(args, " "), frameworks)
	case "version", "--version":
		fmt.Println("Covey", version.Number)
	case "help", "--help", "-h":
		fmt.Print(usage)
	case "":
		fmt.Fprint(os.Stderr, usage)
		os.Exit(1)
	default:
		return fmt.Errorf("unknown command %q; see covey help", command)
	}
	return nil
}
