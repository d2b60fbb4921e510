package launch

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/launch/daemon"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// This file chooses the commands that start daemons. Nothing of the job is in them: arguments, variables
// and the secret follow on the link.

// chooseAgent sets the agent or the starters of a job that has other hosts than mpirun's.
func (h *head) chooseAgent(t *hostTable, executable string) (err error) {
	covey := append(slices.Clone(h.daemonWrapper), executable)
	listening := append(slices.Clone(covey), daemon.ListenFlag)
	switch h.plm(t) {
	case "fork":
		h.setup.Agent = slices.Concat(covey, []string{DaemonFlag})
	case "slurm":
		return h.useSrun(t, listening)
	case "lsf":
		h.startEach(t, func(host string) []string { return append([]string{"blaunch", host}, quoted(listening)...) })
	case "gridengine":
		h.startEach(t, func(host string) []string {
			return append([]string{qrsh(), "-inherit", "-nostdin", "-V", host}, quoted(listening)...)
		})
	case "flux":
		h.startEach(t, func(host string) []string {
			return append([]string{"flux", "exec", "--noinput", "--rank=" + strconv.Itoa(t.brokers[host])}, listening...)
		})
	default:
		h.setup.Agent, err = h.sshCommand(covey)
		if h.passing == passAll || h.passing == passDefault && (h.hydra || t.entries != nil) {
			left := hostVariables
			if t.entries != nil { // a scheduler sets these for each host
				left += " CUDA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES"
			}
			h.env.remote = append(daemon.Without(os.Environ(), left), h.env.remote...)
		}
	}
	return err
}

// hostVariables describe a host or a login, and so never go to another host unless a flag names them.
const hostVariables = "HOSTNAME HOST HOME USER LOGNAME PWD OLDPWD TMPDIR DISPLAY XAUTHORITY KRB5CCNAME SSH_* XDG_RUNTIME_DIR XDG_SESSION_* " +
	"DBUS_* PBS_NODENUM PBS_VNODENUM PBS_TASKNUM SLURMD_NODENAME SLURM_NODEID SLURM_PROCID SLURM_LOCALID FLUX_URI PMI_* PMIX_* COVEY_*"

// plm returns the component that is to start the daemons: the scheduler's own, where that can.
func (h *head) plm(t *hostTable) string {
	switch {
	case h.mca.Names("plm", "fork"):
		return "fork"
	case t.entries == nil || !h.mca.Allows("plm", t.scheduler):
		return "ssh"
	case t.scheduler == "slurm":
		return "slurm"
	}
	command := map[string]string{"lsf": "blaunch", "gridengine": qrsh(), "flux": "flux"}[t.scheduler]
	_, missing := exec.LookPath(command)
	outside := slices.ContainsFunc(t.hosts[1:], func(host daemon.Host) bool { return !t.allocated[host.Name] })
	if missing != nil || outside || h.ownAgent() != "" || t.scheduler == "flux" && t.brokers == nil || t.scheduler == "gridengine" && h.mca.Bool(noQrsh) {
		return "ssh"
	}
	return t.scheduler
}

// ownAgent returns the agent that the user has chosen, if any. A scheduler's command is none: it cannot carry a link.
func (h *head) ownAgent() string {
	first, _, _ := strings.Cut(h.mca.Text(agent), " : ") // Open MPI takes a list, such as "ssh : rsh"
	command, _, _ := strings.Cut(first, " ")
	if first == agent.Default || slices.Contains([]string{"srun", "blaunch", "qrsh", "pbs_tmrsh"}, filepath.Base(command)) {
		return ""
	}
	return cmp.Or(first, " ")
}

func (h *head) sshCommand(covey []string) ([]string, error) {
	command, err := words(agent, cmp.Or(h.ownAgent(), agent.Default))
	if err == nil && len(command) == 0 {
		err = fmt.Errorf("parameter %s is empty", agent.Name)
	}
	if err != nil {
		return nil, err
	}
	extra, err := words(agentArgs, h.mca.Text(agentArgs))
	return slices.Concat(command, extra, []string{daemon.LoginWord}, quoted(covey), []string{DaemonFlag}), err
}

// quoted returns words as a shell on another host needs them.
func quoted(words []string) (list []string) {
	for _, word := range words {
		if word == "" || strings.ContainsFunc(word, func(r rune) bool { return !strings.ContainsRune(plainCharacters, r) }) {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		list = append(list, word)
	}
	return list
}

const plainCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./"

func words(p *param.Param, text string) ([]string, error) {
	list, err := param.SplitWords(text)
	if err != nil {
		return nil, fmt.Errorf("parameter %s has a quote that is not closed: %s", p.Name, text)
	}
	return list, nil
}

// qrsh returns Grid Engine's command, which a job's PATH need not have.
func qrsh() string {
	if path, err := exec.LookPath(filepath.Join(os.Getenv("SGE_ROOT"), "bin", os.Getenv("ARC"), "qrsh")); err == nil {
		return path
	}
	return "qrsh"
}

// startEach gives each host a starter of its own.
func (h *head) startEach(t *hostTable, command func(host string) []string) {
	env := h.starterEnv()
	for number, host := range t.hosts[1:] {
		h.starters = append(h.starters, &daemon.Starter{Argv: command(host.Name), Env: env, Hosts: []int{number + 1}})
	}
}

// starterEnv keeps the daemons' ports where a firewall lets those of the ranks through.
func (h *head) starterEnv() []string {
	values := map[string]string{}
	for _, entry := range h.mca.Entries() {
		values[entry.Name] = h.mca.Text(entry.Param)
	}
	if first := values["btl_tcp_port_min_v4"]; first != "0" {
		return append(os.Environ(), daemon.EnvPortRange+"="+first+" "+values["btl_tcp_port_range_v4"])
	}
	return os.Environ()
}

// srun reads these variables as options, but a daemon is not a task of the job: it stands for all of
// those on its node. The ranks get the first kind back, since scripts size their threads by them.
const (
	taskCounts  = "SLURM_NTASKS* SLURM_NPROCS SLURM_CPUS_PER_TASK SLURM_CPUS_PER_GPU SLURM_GPUS SLURM_GPUS_PER_* SLURM_TRES_PER_TASK"
	taskOptions = "SRUN_CPUS_PER_TASK SLURM_CPU_BIND* SLURM_MEM_BIND* SLURM_GPU_BIND SLURM_TRES_BIND SLURM_DISTRIBUTION SLURM_HOSTFILE " +
		"SLURM_EXACT SLURM_EXCLUSIVE SLURM_LABELIO SLURM_STDINMODE SLURM_STDOUTMODE SLURM_STDERRMODE SLURM_UNBUFFEREDIO"
)

// useSrun starts all daemons in one step, because a network such as Slingshot lets only the processes of
// one step reach each other. For that reason the ranks of mpirun's own node get a daemon in the step too.
func (h *head) useSrun(t *hostTable, listening []string) error {
	if !h.policy.NoLocal {
		t.separateLocal(h.pools)
	}
	if os.Getenv("SLURM_GPUS") != "" { // Slurm gives a step that total, which only all of the job's nodes have
		t.addAllocated()
	}
	step := &daemon.Starter{Env: append(daemon.Without(h.starterEnv(), taskCounts+" "+taskOptions), daemon.EnvManyTasks+"=1")}
	var names []string
	for number, host := range t.hosts[1:] {
		step.Hosts, names = append(step.Hosts, number+1), append(names, host.Name)
	}
	for _, entry := range os.Environ() {
		if len(daemon.Without([]string{entry}, taskCounts)) == 0 {
			h.env.remote = slices.Insert(h.env.remote, 0, entry)
		}
	}
	extra, err := words(srunArgs, h.mca.Text(srunArgs))
	if h.mca.Bool(pmi.FaultTolerance) { // the step goes on when a node fails
		extra = append(extra, "--no-kill")
	}
	step.Argv = slices.Concat([]string{
		"srun", "--nodes=" + strconv.Itoa(len(names)), "--nodelist=" + strings.Join(names, ","), "--job-name=covey", "--whole",
		"--cpu-bind=none", "--mpi=none", "--export=ALL", "--input=none", "--kill-on-bad-exit=0", "--wait=0", "--quiet",
	}, h.stepResources(t, names, extra), extra, listening)
	step.Queues = !slices.Contains(step.Argv, "--overlap") && !slices.Contains(step.Argv, "--external-launcher")
	h.starters = []*daemon.Starter{step}
	return err
}

// stepResources returns the options with which a step on some nodes gets all of the job's GPUs there.
// Extra is what the user adds.
func (h *head) stepResources(t *hostTable, nodes, extra []string) (options []string) {
	// Slurm 23.11 and later ask for this flag through the variables of several launchers. The user may have replaced ours.
	const external = "--external-launcher"
	if strings.Contains(os.Getenv("HYDRA_LAUNCHER_EXTRA_ARGS"), external) && !slices.Contains(extra, external) {
		options = append(options, external)
	}
	isExternal := options != nil || slices.Contains(extra, external)
	// With a total of GPUs for the job, Slurm 22.05 gives too few to a step that may overlap others.
	if os.Getenv("SLURM_GPUS") == "" || isExternal || h.spawned || os.Getenv("SLURM_STEP_ID") != "" {
		options = append(options, "--overlap")
	}
	if os.Getenv("SLURM_GPUS_PER_TASK") == "" || isExternal {
		return append(options, "--ntasks="+strconv.Itoa(len(nodes)), "--ntasks-per-node=1")
	}
	// A step gets that many GPUs for each of its tasks, so it needs all of the job's. All but one on each node exit at once.
	tasks := 0
	for _, e := range t.entries {
		if slices.Contains(nodes, e.Name) {
			tasks += e.Slots
		}
	}
	return append(options, "--ntasks="+strconv.Itoa(tasks))
}
