package launch

import (
	"github.com/covey-mpi/covey/internal/launch/mapping"
	"github.com/covey-mpi/covey/internal/mca"
)

func synonyms(names ...string) (list []mca.Synonym) {
	for _, name := range names {
		list = append(list, mca.Synonym{Name: name})
	}
	return list
}

var (
	agent = &mca.Param{
		Name: "plm_ssh_agent", Type: mca.String, Default: "ssh -o BatchMode=yes", Level: mca.UserDetail,
		Synonyms: synonyms("plm_rsh_agent", "orte_rsh_agent"),
		Help:     "The command that runs a program on another host. It must pass on standard input and output, as ssh does.",
	}
	agentArgs = &mca.Param{
		Name: "plm_ssh_args", Type: mca.String, Level: mca.UserDetail, Synonyms: synonyms("plm_rsh_args"),
		Help: "More arguments for plm_ssh_agent, before the host's name.",
	}
	noTree = &mca.Param{
		Name: "plm_ssh_no_tree_spawn", Type: mca.Bool, Default: "false", Level: mca.UserAll, Synonyms: synonyms("plm_rsh_no_tree_spawn"),
		Help: "Whether mpirun starts every daemon itself, for hosts that cannot log in to each other.",
	}
	srunArgs = &mca.Param{
		Name: "plm_slurm_args", Type: mca.String, Level: mca.UserAll,
		Help: "More arguments for the srun that starts a daemon.",
	}
	radix = &mca.Param{
		Name: "plm_base_radix", Type: mca.Size, Default: "64", Min: 1, Max: 1 << 20, Level: mca.TunerAll, Synonyms: synonyms("routed_radix"),
		Help: "How many daemons mpirun starts, and each of those in turn.",
	}
	silence = &mca.Param{
		Name: "plm_base_silence_timeout", Type: mca.Size, Default: "30", Min: 1, Max: 1 << 20, Level: mca.UserDetail,
		Help: "Seconds within which a host that has fallen silent ends the job.",
	}
	killTimeout = &mca.Param{
		Name: "odls_base_sigkill_timeout", Type: mca.Size, Default: "5", Max: 1 << 20, Level: mca.UserDetail,
		Help: "Seconds that ranks have between SIGTERM and SIGKILL when a job is ended. mpirun waits only until they have gone.",
	}
	defaultHostfile = &mca.Param{
		Name: "orte_default_hostfile", Type: mca.String, Level: mca.UserDetail, Synonyms: synonyms("prte_default_hostfile"),
		Help: "The hostfile of a job that has no --hostfile and no Slurm allocation.",
	}
	mapBy = &mca.Param{
		Name: "rmaps_base_mapping_policy", Type: mca.String, Level: mca.UserAll, Synonyms: synonyms("rmaps_default_mapping_policy"),
		Check: func(text string) error { return new(mapping.Policy).MapBy(text) },
		Help:  "The default for mpirun's --map-by.",
	}
	bindTo = &mca.Param{
		Name: "hwloc_base_binding_policy", Type: mca.String, Level: mca.UserAll, Synonyms: synonyms("hwloc_default_binding_policy"),
		Check: func(text string) error { return new(mapping.Policy).BindTo(text) },
		Help:  "The default for mpirun's --bind-to.",
	}
	oversubscribe = &mca.Param{
		Name: "rmaps_base_oversubscribe", Type: mca.Bool, Default: "false", Level: mca.UserAll,
		Help: "Whether hosts may have more ranks than slots, as with mpirun's --oversubscribe.",
	}
)

// Frameworks holds the parameters that only mpirun reads. Plm is Open MPI's name for the way that
// daemons are started, and odls for the way that they run ranks.
var Frameworks = []*mca.Framework{
	{Name: "hwloc", Params: []*mca.Param{bindTo}},
	{Name: "odls", Params: []*mca.Param{killTimeout}},
	{Name: "orte", Params: []*mca.Param{defaultHostfile}},
	mca.NewFramework("plm", []*mca.Component{
		{Name: "slurm", Params: []*mca.Param{srunArgs}},
		{Name: "ssh", Aliases: []string{"rsh", "isolated"}, Params: []*mca.Param{agent, agentArgs, noTree}},
	}, radix, silence),
	{Name: "rmaps", Params: []*mca.Param{mapBy, oversubscribe}},
	{Name: "trace", Params: []*mca.Param{maxEvents}},
}
