package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/launch/mapping"
)

// allocation is the hosts that a scheduler has given the job. Its zero value is that of a job under none.
type allocation struct {
	scheduler string // the name of its ras component
	title     string // the scheduler's name in messages
	entries   []mapping.Entry
	brokers   map[string]int // by host, the rank of a Flux broker that can start a daemon there
}

// schedulers are in the order of precedence: Flux often runs inside a job of another, and Slurm can imitate PBS.
// Read finds no entries outside a job of its scheduler.
var schedulers = []struct {
	name, title string
	read        func(*allocation) error
}{
	{"flux", "Flux", readFlux}, {"slurm", "Slurm", readSlurm}, {"pbs", "PBS", readPBS}, {"lsf", "LSF", readLSF},
	{"gridengine", "Grid Engine", readGridEngine},
}

// findAllocation passes over one whose file or command is out of reach, as it often is in a container.
func (o *options) findAllocation(params *param.Registry) (allocation, error) {
	for _, s := range schedulers {
		if !params.Allows("ras", s.name) {
			continue
		}
		a := allocation{scheduler: s.name, title: s.title}
		switch err := s.read(&a); {
		case errors.Is(err, fs.ErrNotExist) || errors.Is(err, exec.ErrNotFound):
			if !hasHosts(o) {
				o.warning("the job does not use the %s allocation: %v", s.title, err)
			}
		case err != nil || a.entries != nil:
			return a, err
		}
	}
	return allocation{}, nil
}

// readSlurm takes the nodes that SLURM_TASKS_PER_NODE is about. Inside a step, srun has made those the step's.
func readSlurm(a *allocation) (err error) {
	if os.Getenv("SLURM_JOB_ID") == "" {
		return nil
	}
	for _, name := range []string{"SLURM_JOB_NODELIST", "SLURM_STEP_NODELIST", "SLURM_NODELIST"} {
		if nodes := os.Getenv(name); nodes != "" {
			entries, bad := mapping.ParseSlurm(nodes, os.Getenv("SLURM_TASKS_PER_NODE"))
			if bad == nil {
				a.entries = entries
				return nil
			}
			err = cmp.Or(err, bad)
		}
	}
	return err
}

func readPBS(a *allocation) error {
	return cmp.Or(a.readFile("PBS_NODEFILE", mapping.ParseNodeFile), a.readFile("COBALT_NODEFILE", mapping.ParseNodeFile))
}

// readLSF prefers the variable, which LSF leaves out of a large job, to the file, which a container may lack.
func readLSF(a *allocation) (err error) {
	if text := os.Getenv("LSB_MCPU_HOSTS"); text != "" {
		a.entries, err = mapping.ParseLSF(text)
		return err
	}
	return a.readFile("LSB_DJOB_HOSTFILE", mapping.ParseNodeFile)
}

func readGridEngine(a *allocation) error { return a.readFile("PE_HOSTFILE", mapping.ParseGridEngine) }

// readFile reads the file that a variable names, if that is set.
func (a *allocation) readFile(variable string, parse func(path string, lines []string) ([]mapping.Entry, error)) error {
	path := os.Getenv(variable)
	if path == "" {
		return nil
	}
	lines, err := param.ReadLines(path)
	if err == nil {
		a.entries, err = parse(path, lines)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", variable, err)
	}
	return nil
}

// readFlux takes the resources of the job that mpirun is a task of, or else those of the instance, as in
// flux batch. An instance of another user is the whole cluster's, and no allocation.
func readFlux(a *allocation) error {
	if os.Getenv("FLUX_URI") == "" {
		return nil
	}
	job := os.Getenv("FLUX_JOB_ID")
	query := []string{"job", "info", job, "R"}
	if job == "" {
		owner, err := askFlux("getattr", "security.owner")
		if err != nil || strings.TrimSpace(string(owner)) != strconv.Itoa(os.Getuid()) {
			return err
		}
		query = []string{"kvs", "get", "resource.R"}
	}
	set, err := askFlux(query...)
	if err != nil {
		return err
	}
	a.entries, a.brokers, err = mapping.ParseFlux(set)
	if err != nil {
		return fmt.Errorf("the output of flux %s: %w", strings.Join(query, " "), err)
	}
	if job != "" {
		a.brokers = nil // only an instance's owner can use them
	}
	return nil
}

func askFlux(args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	var complaint strings.Builder
	command := exec.CommandContext(ctx, "flux", args...)
	command.Stderr = &complaint
	out, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("flux %s: %w%.200s", strings.Join(args, " "), err, strings.TrimRight(": "+complaint.String(), ": \n"))
	}
	return out, nil
}
