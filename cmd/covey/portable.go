//go:build !linux || portable

// Covey runs Go programs as jobs on this host. On Linux it does much more.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/covey-mpi/covey/internal/base/version"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

const usage = `Usage: covey run [FLAG...] PACKAGE|EXECUTABLE [ARGUMENT...]
       covey version

Runs a Go program on several ranks of this host. The rest of covey needs Linux.
Parameters come from variables, such as OMPI_MCA_mpi_check=1.
`

// failure is an error with the status that covey exits with.
type failure struct {
	error
	status int
}

func main() {
	var err error
	switch command := append(os.Args[1:], "")[0]; command {
	case "run":
		err = run(os.Args[2:])
	case "version", "--version":
		fmt.Println("Covey", version.Number)
	case "help", "--help", "-h":
		fmt.Print(usage)
	default:
		err = fmt.Errorf("unknown command %q\n%s", command, usage)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "covey:", err)
		f, _ := errors.AsType[failure](err)
		os.Exit(cmp.Or(max(f.status, 0), 1))
	}
}

func run(args []string) error {
	flags := flag.NewFlagSet("covey run", flag.ExitOnError)
	ranks := flags.Int("n", runtime.NumCPU(), "start this many ranks")
	flags.Bool("race", false, "build a Go package with the race detector")
	flags.Bool("cover", false, "build it to record its coverage in $GOCOVERDIR")
	for _, name := range []string{"tags", "gcflags", "ldflags"} {
		flags.String(name, "", "as for go build")
	}
	_ = flags.Parse(args) // it exits on an error
	if flags.NArg() == 0 || *ranks < 1 {
		return errors.New("run needs a program and at least 1 rank; see covey run -h")
	}
	var buildFlags []string
	flags.Visit(func(f *flag.Flag) {
		if f.Name != "n" {
			buildFlags = append(buildFlags, "-"+f.Name+"="+f.Value.String())
		}
	})
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	program, err := exec.LookPath(flags.Arg(0))
	if err == nil && buildFlags != nil {
		return fmt.Errorf("%s is for building a Go package, and %s is not one", buildFlags[0], program)
	}
	if err != nil {
		folder, err := os.MkdirTemp("", "covey-build-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(folder)
		program, err = build(ctx, flags.Arg(0), buildFlags, folder)
		if err != nil {
			return err
		}
	}
	return runJob(ctx, *ranks, program, flags.Args()[1:])
}

// build returns the executable that it has made in an empty folder.
func build(ctx context.Context, target string, flags []string, folder string) (string, error) {
	command := exec.CommandContext(ctx, "go", append(append([]string{"build"}, flags...), "-o", folder+string(filepath.Separator))...)
	if info, err := os.Stat(target); err == nil && info.IsDir() {
		command.Dir = target // it may be in a module of its own
	} else {
		command.Args = append(command.Args, target)
	}
	command.Stdout, command.Stderr = os.Stderr, os.Stderr
	if err := command.Run(); err != nil {
		return "", fmt.Errorf("cannot build the Go package %s: %w", target, err)
	}
	built, err := os.ReadDir(folder)
	if err != nil || len(built) != 1 {
		return "", fmt.Errorf("%s is not one Go program", target)
	}
	return filepath.Join(folder, built[0].Name()), nil
}

// runJob returns once every rank has exited. The first failure kills the others.
func runJob(ctx context.Context, size int, program string, args []string) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	store := pmi.NewStore(pmi.NewJob(size, size > runtime.NumCPU()), func(rank, status int, reason string) {
		end(failure{fmt.Errorf("rank %d %s", rank, strings.TrimSpace(reason)), status})
	})
	joined := make(chan struct{}) // closed once some rank uses MPI
	noteJoin := sync.OnceFunc(func() { close(joined) })
	server, err := pmi.Serve(store, func(int, string, bool) { noteJoin() }, end)
	if err != nil {
		return err
	}
	defer server.Close()
	var processes sync.WaitGroup
	for rank := range size {
		command := exec.CommandContext(ctx, program, args...)
		command.Env = append(os.Environ(), pmi.EnvServer+"="+server.Name, pmi.EnvRank+"="+strconv.Itoa(rank),
			"OMPI_COMM_WORLD_RANK="+strconv.Itoa(rank), "OMPI_COMM_WORLD_SIZE="+strconv.Itoa(size))
		command.Stdout, command.Stderr = os.Stdout, os.Stderr
		if rank == 0 {
			command.Stdin = os.Stdin
		}
		processes.Go(func() {
			switch err := command.Run(); {
			case err != nil:
				end(failure{fmt.Errorf("rank %d failed: %w", rank, err), command.ProcessState.ExitCode()})
			case store.Stage(rank) == pmi.Outside:
				go func() {
					<-joined
					end(fmt.Errorf("rank %d exited without calling mpi.Main or mpi.Init, where the others wait for it", rank))
				}()
			case store.Stage(rank) != pmi.Finalized:
				end(fmt.Errorf("rank %d exited without calling mpi.Finalize", rank))
			}
		})
	}
	processes.Wait()
	return context.Cause(ctx)
}
