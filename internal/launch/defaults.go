package launch

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/launch/mapping"
)

// flagDefault is a parameter that does what a flag does, unless the command line has decided the matter.
type flagDefault struct {
	*param.Param
	flag    string              // with a ! before it, a Bool that gives the flag when it is false
	decided func(*options) bool // nil if only that flag can
}

func mapped(o *options) bool { return o.mapped || o.policy.Rankfile }
func bound(o *options) bool  { return o.bound }
func hasHosts(o *options) bool {
	return slices.ContainsFunc(o.apps, func(a *app) bool { return a.hosts != nil || a.hostfile != "" })
}

// defaultFor takes a parameter's name and its synonyms.
func defaultFor(name, names string, decided func(*options) bool) flagDefault {
	list, word := strings.Fields(names), strings.TrimPrefix(name, "!")
	p := &param.Param{Name: list[0], Synonyms: synonyms(list[1:]...), Level: param.UserAll}
	switch f, _ := lookup(strings.TrimLeft(word, "-")); {
	case word != name:
		p.Type, p.Default, p.Help = param.Bool, "true", "If false, mpirun acts as with "+word+"."
	case len(f.operands) == 0:
		p.Type, p.Default, p.Help = param.Bool, "false", "If true, mpirun acts as with "+word+"."
	default:
		p.Type, p.Help = param.String, "The default for mpirun's "+word+"."
		p.Check = func(text string) error {
			if isUnset(f, text) {
				return nil
			}
			return newOptions().apply(f, []string{text})
		}
	}
	return flagDefault{p, name, decided}
}

// isUnset reports whether text is how Open MPI writes that a flag is not given: nothing, or 0 for a count.
func isUnset(f flag, text string) bool {
	return text == "" || text == "0" && slices.Equal(f.operands, []string{"N"})
}

var mappingPolicy = defaultFor("--map-by", "rmaps_base_mapping_policy rmaps_default_mapping_policy", mapped)

var flagDefaults = []flagDefault{
	mappingPolicy,
	defaultFor("--rank-by", "rmaps_base_ranking_policy rmaps_default_ranking_policy", nil),
	defaultFor("--oversubscribe", "rmaps_base_oversubscribe", func(o *options) bool { return o.policy.Strict }),
	defaultFor("--nooversubscribe", "rmaps_base_no_oversubscribe", func(o *options) bool { return o.policy.Oversubscribe }),
	defaultFor("--nolocal", "rmaps_base_no_schedule_local", nil),
	defaultFor("--bynode", "rmaps_base_bynode", mapped),
	defaultFor("--pernode", "rmaps_base_pernode rmaps_ppr_pernode", mapped),
	defaultFor("-N", "rmaps_base_n_pernode rmaps_ppr_n_pernode", mapped),
	defaultFor("--npersocket", "rmaps_base_n_persocket rmaps_ppr_n_persocket", mapped),
	defaultFor("--ppr", "rmaps_base_pattern rmaps_ppr_pattern", mapped),
	defaultFor("--cpus-per-proc", "rmaps_base_cpus_per_proc rmaps_base_cpus_per_rank", mapped),
	defaultFor("--rankfile", "rmaps_rank_file_path orte_rankfile", mapped),
	defaultFor("--display-map", "rmaps_base_display_map rmaps_base_display_devel_map", nil),
	defaultFor("--bind-to", "hwloc_base_binding_policy hwloc_default_binding_policy", bound),
	defaultFor("--bind-to-core", "hwloc_base_bind_to_core mpi_paffinity_alone", bound),
	defaultFor("--bind-to-socket", "hwloc_base_bind_to_socket", bound),
	defaultFor("--cpu-list", "hwloc_base_cpu_list hwloc_base_cpu_set hwloc_default_cpu_list", nil),
	defaultFor("--use-hwthread-cpus", "hwloc_base_use_hwthreads_as_cpus hwloc_default_use_hwthread_cpus", nil),
	defaultFor("--report-bindings", "hwloc_base_report_bindings orte_report_bindings", nil),
	defaultFor("--host", "orte_default_dash_host prte_default_dash_host", hasHosts),
	defaultFor("--display-allocation", "orte_display_alloc ras_base_display_alloc", nil),
	defaultFor("--tag-output", "orte_tag_output", nil),
	defaultFor("--timestamp-output", "orte_timestamp_output", nil),
	defaultFor("--output-filename", "orte_output_filename", nil),
	defaultFor("--merge-stderr-to-stdout", "orte_merge_stderr_to_stdout iof_base_redirect_app_stderr_to_stdout", nil),
	defaultFor("--stream-buffering", "ess_base_stream_buffering ompi_stream_buffering", nil),
	defaultFor("--quiet", "orte_execute_quiet", nil),
	defaultFor("--exec-agent", "orte_fork_agent prte_exec_agent odls_base_exec_agent", nil),
	defaultFor("--launch-agent", "orte_launch_agent prte_launch_agent", nil),
	defaultFor("--fwd-environment", "orte_fwd_environment prte_fwd_environment", nil),
	defaultFor("--report-child-jobs-separately", "orte_report_child_jobs_separately", nil),
	defaultFor("!--keep-going", "orte_abort_on_non_zero_status prte_abort_on_non_zero_status state_base_error_non_zero_exit", nil),
}

// defaultsOf returns the parameters of a framework that are defaults for flags, after some others.
func defaultsOf(framework string, others ...*param.Param) []*param.Param {
	for _, d := range flagDefaults {
		if strings.HasPrefix(d.Name, framework+"_") {
			others = append(others, d.Param)
		}
	}
	return others
}

// applyDefaults applies the parameters that stand for flags. Load has checked their values.
func (o *options) applyDefaults(params *param.Registry) (err error) {
	var words []string
	for _, d := range flagDefaults {
		word, text := strings.TrimPrefix(d.flag, "!"), params.Text(d.Param)
		f, _ := lookup(strings.TrimLeft(word, "-"))
		switch {
		case text == d.Default || isUnset(f, text):
		case d.Param == mappingPolicy.Param && mapped(o): // what it says of oversubscribing still holds
			var policy mapping.Policy
			_ = policy.MapBy(text)
			o.policy.Oversubscribe = o.policy.Oversubscribe || policy.Oversubscribe && !o.policy.Strict
		case o.given[f.names[0]] || d.decided != nil && d.decided(o):
		case d.Type == param.Bool:
			words = append(words, word)
		default:
			words = append(words, word, text)
		}
	}
	return o.applyToFirst(words)
}

// hydraVariables are Hydra's defaults for its flags.
var hydraVariables = []struct {
	name, flag string
	decided    func(*options) bool
}{
	{"HYDRA_HOST_FILE", "-f", hasHosts},
	{"HYDRA_BINDING", "-binding", bound},
	{"HYDRA_MAPPING", "--map-by", mapped},
	{"HYDRA_IFACE", "-iface", hasParam("btl_tcp_if_include", "btl_tcp_if_exclude")},
	{"HYDRA_LAUNCHER", "-launcher", hasParam("plm")},
	{"HYDRA_LAUNCHER_EXEC", "-launcher-exec", hasParam("plm_ssh_agent", "plm_rsh_agent")},
}

func hasParam(names ...string) func(*options) bool {
	return func(o *options) bool {
		return slices.ContainsFunc(names, func(name string) bool { return o.params[name]+os.Getenv(param.EnvPrefix+name) != "" })
	}
}

func (o *options) applyHydraVariables() error {
	for _, v := range hydraVariables {
		if value := os.Getenv(v.name); value != "" && !v.decided(o) {
			if err := o.applyToFirst([]string{v.flag, value}); err != nil {
				return fmt.Errorf("%s: %w", v.name, err)
			}
		}
	}
	return nil
}

// applyToFirst applies flags as if they had come before the first program.
func (o *options) applyToFirst(words []string) error {
	apps := o.apps
	o.apps = apps[:1]
	_, err := o.parseFlags(words)
	o.apps = apps
	return err
}
