package launch

import (
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/tools/trace/profile"
)

func synonyms(names ...string) (list []param.Synonym) {
	for _, name := range names {
		list = append(list, param.Synonym{Name: name})
	}
	return list
}

var (
	agent = &param.Param{
		Name: "plm_ssh_agent", Type: param.String, Default: "ssh -o BatchMode=yes", Level: param.UserDetail,
		Synonyms: synonyms("plm_rsh_agent", "orte_rsh_agent"),
		Help:     "The command that runs a program on another host. It must pass on standard input and output, as ssh does.",
	}
	agentArgs = &param.Param{
		Name: "plm_ssh_args", Type: param.String, Level: param.UserDetail, Synonyms: synonyms("plm_rsh_args"),
		Help: "More arguments for plm_ssh_agent, before the host's name.",
	}
	noTree = &param.Param{
		Name: "plm_ssh_no_tree_spawn", Type: param.Bool, Default: "false", Level: param.UserAll, Synonyms: synonyms("plm_rsh_no_tree_spawn"),
		Help: "Whether mpirun starts every daemon itself, for hosts that cannot log in to each other.",
	}
	srunArgs = &param.Param{
		Name: "plm_slurm_args", Type: param.String, Level: param.UserAll,
		Help: "More arguments for the srun that starts the daemons.",
	}
	radix = &param.Param{
		Name: "plm_base_radix", Type: param.Size, Default: "64", Min: 1, Max: 1 << 20, Level: param.TunerAll, Synonyms: synonyms("routed_radix"),
		Help: "How many daemons mpirun starts, and each of those in turn.",
	}
	silence = &param.Param{
		Name: "plm_base_silence_timeout", Type: param.Size, Default: "30", Min: 1, Max: 1 << 20, Level: param.UserDetail,
		Help: "Seconds within which a host that has fallen silent ends the job.",
	}
	killTimeout = &param.Param{
		Name: "odls_base_sigkill_timeout", Type: param.Size, Default: "5", Max: 1 << 20, Level: param.UserDetail,
		Help: "Seconds that ranks have between SIGTERM and SIGKILL when a job is ended. mpirun waits only until they have gone.",
	}
	defaultHostfile = &param.Param{
		Name: "orte_default_hostfile", Type: param.String, Level: param.UserDetail, Synonyms: synonyms("prte_default_hostfile"),
		Help: "The hostfile of a job that has no --hostfile and no allocation.",
	}
	noQrsh = &param.Param{
		Name: "plm_ssh_disable_qrsh", Type: param.Bool, Default: "false", Level: param.UserAll, Synonyms: synonyms("plm_rsh_disable_qrsh"),
		Help: "Whether to use ssh under Grid Engine, in place of qrsh.",
	}
	forwardSignals = &param.Param{
		Name: "ess_base_forward_signals", Type: param.String, Default: "all", Level: param.UserAll, Synonyms: synonyms("ess_hnp_forward_signals"),
		Help: "More signals for mpirun to pass on to the ranks, by name or number, or none to pass on no signal.",
		Check: func(text string) error {
			_, _, err := parseSignals(text)
			return err
		},
	}
)

// Frameworks holds the parameters that only mpirun reads. In Open MPI's names, ras is the way that an
// allocation is read, plm the way that daemons are started, and odls the way that they run ranks.
var Frameworks = []*param.Framework{
	{Name: "ess", Params: defaultsOf("ess", forwardSignals)},
	{Name: "hwloc", Params: defaultsOf("hwloc")},
	{Name: "odls", Params: []*param.Param{killTimeout}},
	{Name: "orte", Params: defaultsOf("orte", defaultHostfile)},
	param.NewFramework("plm", []*param.Component{
		{Name: "flux"}, {Name: "fork"}, {Name: "gridengine", Aliases: []string{"sge"}}, {Name: "lsf"},
		{Name: "slurm", Params: []*param.Param{srunArgs}},
		{Name: "ssh", Aliases: []string{"rsh", "isolated"}, Params: []*param.Param{agent, agentArgs, noTree, noQrsh}},
	}, radix, silence),
	param.NewFramework("ras", []*param.Component{
		{Name: "flux"}, {Name: "gridengine", Aliases: []string{"sge"}}, {Name: "lsf"}, {Name: "pbs", Aliases: []string{"tm", "cobalt"}},
		{Name: "slurm"}, {Name: "user"}, // the last reads no allocation
	}),
	{Name: "rmaps", Params: defaultsOf("rmaps")},
	{Name: "trace", Params: []*param.Param{profile.EventLimit}},
}
