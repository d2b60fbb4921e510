// Package launch is mpirun. It reads the command line, has package mapping place the ranks, and
// directs the daemons that run them. It imports only the base.
package launch

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/shlex"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/version"
	"github.com/covey-mpi/covey/internal/launch/daemon"
	"github.com/covey-mpi/covey/internal/launch/mapping"
)

// DaemonFlag is the one argument of this program when it is to be a daemon.
const DaemonFlag = "--daemon"

// Config is what mpirun needs to know of the Covey that it belongs to.
type Config struct {
	Frameworks []*param.Framework // which include this package's
	Executable string             // this program
	Prefix     string             // the installation's root
}

// Main runs mpirun, and returns its exit status.
func Main(args []string, config Config) int {
	status, err := run(args, config)
	if err != nil {
		fmt.Fprintln(stderr, "mpirun:", err)
	}
	return status
}

func run(args []string, config Config) (status int, err error) {
	o, err := parse(args)
	switch {
	case err != nil:
		return 1, err
	case o.help:
		fmt.Fprint(stdout, usage())
		return 0, nil
	case o.version:
		fmt.Printf("mpirun (Covey) %s\n", version.Number)
		return 0, nil
	}
	h := &head{options: o}
	if err := h.prepare(config); err != nil {
		return 1, err
	}
	if !o.dryRun {
		return h.findings.Amend(h.writeProfile(h.run()))
	}
	if err := h.mapOnly(); err != nil {
		return 1, err
	}
	return 0, nil
}

func (h *head) prepare(config Config) error {
	params, env, err := loadParams(h.options, config)
	if err != nil {
		return err
	}
	h.env, h.spawner.covey, h.mca = env, config.Executable, params
	// Load has checked these two.
	if !h.mapped {
		_ = h.policy.MapBy(params.Text(mapBy))
	}
	if !h.bound {
		_ = h.policy.BindTo(params.Text(bindTo))
	}
	h.policy.Oversubscribe = h.policy.Oversubscribe || params.Bool(oversubscribe)
	table, err := newHostTable()
	if err != nil {
		return err
	}
	h.pools, err = table.pools(h.options, params)
	if err != nil {
		return err
	}
	if err := mapping.CheckSize(h.pools, h.policy); err != nil {
		return err
	}
	h.setup = daemon.Setup{
		Hosts: table.hosts, Radix: params.Int(radix),
		Silence: time.Duration(params.Int(silence)) * time.Second,
		Grace:   time.Duration(params.Int(killTimeout)) * time.Second,
	}
	if params.Bool(noTree) {
		h.setup.Radix = len(table.hosts)
	}
	if h.prefix != "" {
		config.Executable = filepath.Join(h.prefix, "bin", "covey")
	}
	if len(table.hosts) > 1 {
		h.setup.Agent, err = agentCommand(params, table.slurm != nil, config.Executable)
		if err != nil {
			return err
		}
	}
	h.signals = catchSignals() // from now, so that Ctrl-C leaves nothing of a build
	for _, a := range h.apps {
		p, err := h.program(a)
		if err != nil {
			return err
		}
		h.programs = append(h.programs, p)
	}
	return h.prepareProfile(params)
}

// agentCommand returns the command that starts a daemon on another host. Nothing of the job
// is in it: arguments, variables and the secret follow on standard input.
func agentCommand(params *param.Registry, allocated bool, executable string) ([]string, error) {
	if allocated && params.Allows("plm", "slurm") {
		extra, err := words(srunArgs, params.Text(srunArgs))
		return slices.Concat([]string{
			"srun", "--nodes=1", "--ntasks=1", "--ntasks-per-node=1", "--nodelist", daemon.HostWord, "--job-name=covey",
			"--overlap", "--whole", "--cpu-bind=none", "--mpi=none", "--export=ALL", "--unbuffered", "--quiet",
		}, extra, []string{executable, DaemonFlag}), err
	}
	first, _, _ := strings.Cut(params.Text(agent), " : ") // Open MPI takes a list, such as "ssh : rsh"
	command, err := words(agent, first)
	if err == nil && len(command) == 0 {
		err = fmt.Errorf("parameter %s is empty", agent.Name)
	}
	if err != nil {
		return nil, err
	}
	extra, err := words(agentArgs, params.Text(agentArgs))
	forShell := "'" + strings.ReplaceAll(executable, "'", `'\''`) + "'"
	return slices.Concat(command, extra, []string{daemon.LoginWord, forShell, DaemonFlag}), err
}

func words(p *param.Param, text string) ([]string, error) {
	list, err := shlex.Split(text)
	if err != nil {
		return nil, fmt.Errorf("parameter %s has a quote that is not closed: %s", p.Name, text)
	}
	return list, nil
}
