package launch

import (
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/launch/mapping"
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
		Help: "More arguments for the srun that starts a daemon.",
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
		Help: "The hostfile of a job that has no --hostfile and no Slurm allocation.",
	}
	mapBy = &param.Param{
		Name: "rmaps_base_mapping_policy", Type: param.String, Level: param.UserAll, Synonyms: synonyms("rmaps_default_mapping_policy"),
		Check: func(text string) error { return new(mapping.Policy).MapBy(text) },
		Help:  "The default for mpirun's --map-by.",
	}
	bindTo = &param.Param{
		Name: "hwloc_base_binding_policy", Type: param.String, Level: param.UserAll, Synonyms: synonyms("hwloc_default_binding_policy"),
		Check: func(text string) error { return new(mapping.Policy).BindTo(text) },
		Help:  "The default for mpirun's --bind-to.",
	}
	oversubscribe = &param.Param{
		Name: "rmaps_base_oversubscribe", Type: param.Bool, Default: "false", Level: param.UserAll,
		Help: "Whether hosts may have more ranks than slots, as with mpirun's --oversubscribe.",
	}
)

// Frameworks holds the parameters that only mpirun reads. Plm is Open MPI's name for the way that
// daemons are started, and odls for the way that they run ranks.
var Frameworks = []*param.Framework{
	{Name: "hwloc", Params: []*param.Param{bindTo}},
	{Name: "odls", Params: []*param.Param{killTimeout}},
	{Name: "orte", Params: []*param.Param{defaultHostfile}},
	param.NewFramework("plm", []*param.Component{
		{Name: "slurm", Params: []*param.Param{srunArgs}},
		{Name: "ssh", Aliases: []string{"rsh", "isolated"}, Params: []*param.Param{agent, agentArgs, noTree}},
	}, radix, silence),
	{Name: "rmaps", Params: []*param.Param{mapBy, oversubscribe}},
	{Name: "trace", Params: []*param.Param{profile.EventLimit}},
}
