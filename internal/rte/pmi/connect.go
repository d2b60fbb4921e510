package pmi

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/rte/pmi/pmix"
)

// Variables by which a rank finds its job. A name, unlike an inherited descriptor, survives
// any wrapper script.
const (
	EnvServer = "COVEY_PMI"
	EnvRank   = "COVEY_RANK"
)

// Variables in which other launchers give the size of a job, and others that only show that there is one.
var (
	sizeVariables  = []string{"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS", "MV2_COMM_WORLD_SIZE"}
	otherVariables = []string{"PMIX_RANK", "PMI_RANK", "PMI_PORT", "PALS_RANKID", "ALPS_APP_PE"}
)

// Connect joins the job that environ describes. Without one, the process is a job of one rank.
// A rank that connects for a session waits for no other.
func Connect(environ []string, session bool) (Client, error) {
	getenv := func(name string) string { return param.Getenv(environ, name) }
	if name := getenv(EnvServer); name != "" {
		c, err := dial(name, getenv(EnvRank), session)
		if err != nil {
			return nil, fmt.Errorf("cannot join the job of the mpirun named in %s: %w", EnvServer, err)
		}
		return c, nil
	}
	var launcher service
	err := errors.New("it offers neither PMI_FD nor PMIx")
	if getenv("PMI_FD") != "" {
		launcher, err = openPMI1(getenv)
	} else if getenv("PMIX_RANK") != "" {
		launcher, err = pmix.Open()
	}
	if err == nil {
		return joinExternal(launcher, session), nil
	}
	if sign := signOfJob(getenv); sign != "" {
		return nil, fmt.Errorf("another launcher started this process (%s=%s), and Covey cannot join its job: %w; "+
			"use Covey's mpirun, or srun --mpi=pmi2", sign, getenv(sign), err)
	}
	return NewStore(NewJob(1, false), die).Join(0)
}

// signOfJob returns a variable which shows that the process may be one of several, or "".
func signOfJob(getenv func(string) string) string {
	alone := false
	for _, name := range sizeVariables {
		size, _ := strconv.Atoi(getenv(name)) // 0 if it is not set
		alone = alone || size == 1
		if size > 1 {
			return name
		}
	}
	if i := slices.IndexFunc(otherVariables, func(name string) bool { return getenv(name) != "" }); i >= 0 && !alone {
		return otherVariables[i]
	}
	return ""
}

// die ends a rank that has no mpirun to speak for it.
func die(rank, status int, reason string) {
	printAbort(rank, reason)
	os.Exit(status)
}

func printAbort(rank int, reason string) {
	host, _ := os.Hostname() // without a name the message is still worth having
	fmt.Fprintf(os.Stderr, "covey: rank %d (pid %d on %s) %s\n", rank, os.Getpid(), host, reason)
}
