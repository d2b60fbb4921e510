// Package launch is mpirun. It reads the command line, has package mapping place the ranks, and
// directs the daemons that run them. It imports only the base.
package launch

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/version"
	"github.com/covey-mpi/covey/internal/launch/mapping"
	"github.com/covey-mpi/covey/internal/rte/pmi"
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
		// horovodrun and many scripts choose their flags by the words "Open MPI".
		fmt.Printf("mpirun (Covey) %s\nCompatible with mpirun (Open MPI) %s\n", version.Number, version.OpenMPI)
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
	if !h.spawned { // otherwise the parent job's launcher has applied them
		if err := h.applyDefaults(params); err != nil {
			return err
		}
	}
	table, err := newHostTable(h.options, params)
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
	if h.prefix != "" {
		config.Executable = filepath.Join(h.prefix, "bin", "covey")
	}
	if len(table.hosts) > 1 {
		if err := h.chooseAgent(table, config.Executable); err != nil {
			return err
		}
	}
	h.setup.Hosts, h.setup.Radix = table.hosts, params.Int(radix)
	h.setup.Silence = time.Duration(params.Int(silence)) * time.Second
	h.setup.Grace = time.Duration(params.Int(killTimeout)) * time.Second
	h.losses.tolerated = params.Bool(pmi.FaultTolerance)
	if params.Bool(noTree) || h.losses.tolerated { // a lost daemon would take those below it along
		h.setup.Radix = len(table.hosts)
	}
	h.catchSignals() // from now, so that Ctrl-C leaves nothing of a build
	if err := h.reportPID(); err != nil {
		return fmt.Errorf("--report-pid: %w", err)
	}
	h.files, err = h.readFiles()
	if err != nil {
		return err
	}
	for _, a := range h.apps {
		p, err := h.program(a)
		if err != nil {
			return err
		}
		h.programs = append(h.programs, p)
	}
	return h.prepareProfile(params)
}

func (o *options) reportPID() (err error) {
	line := fmt.Appendln(nil, os.Getpid())
	switch o.pidFile {
	case "":
	case "-":
		_, err = stdout.Write(line)
	case "+":
		_, err = stderr.Write(line)
	default:
		err = os.WriteFile(o.pidFile, line, 0o666)
	}
	return err
}
