package launch

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/covey-mpi/covey/internal/base/param"
)

// environment is what mpirun adds to the variables that ranks inherit from their daemon.
type environment struct {
	local  []string // on mpirun's host
	remote []string // on the others, whose daemons have none of mpirun's variables
}

// loadParams returns the job's parameters and variables. It checks the parameters, so that a bad
// one is one error here and not one from each rank.
func loadParams(o *options, config Config) (*param.Registry, environment, error) {
	added := []string{
		param.EnvInstallPrefix + "=" + config.Prefix,
		param.EnvCommandLine + "=" + strings.Join(slices.Sorted(maps.Keys(o.params)), ","),
	}
	for name, value := range o.params {
		added = append(added, param.EnvPrefix+name+"="+value)
	}
	// Ranks may start in, or move to, another folder.
	tune := param.EnvPrefix + param.TuneFiles.Name
	if paths := param.List(cmp.Or(o.params[param.TuneFiles.Name], os.Getenv(tune))); paths != nil {
		added = append(added, tune+"="+strings.Join(absolute(paths...), ","))
	}
	var renamed []string // Open MPI 5 has a prefix of its own for its launcher's parameters
	for _, entry := range variables("PRTE_MCA_") {
		renamed = append(renamed, param.EnvPrefix+strings.TrimPrefix(entry, "PRTE_MCA_"))
	}
	params, err := param.Load(config.Frameworks, slices.Concat(renamed, os.Environ(), added))
	if err != nil {
		return nil, environment{}, err
	}
	if !o.spawned {
		for _, warning := range params.Unsupported {
			o.warning("%s", warning)
		}
	}
	exports := o.resolve(slices.Concat(params.Exports, o.exports))
	return params, environment{
		local: slices.Concat(added, exports),
		remote: slices.Concat(variables("OMPI_"), added, fromFiles(params), []string{
			tune + "=", param.EnvPrefix + "mca_base_param_files=none",
			param.EnvInstallPrefix + "=" + cmp.Or(o.prefix, config.Prefix),
		}, exports),
	}, nil
}

// fromFiles returns the parameters that files set, as variables. All ranks must agree on them,
// and other hosts may have other files or none.
func fromFiles(params *param.Registry) (env []string) {
	for _, setting := range params.Unknown {
		env = append(env, param.EnvPrefix+setting)
	}
	for _, entry := range params.Entries() {
		if value := params.Value(entry.Param); value.Source.Path != "" {
			env = append(env, param.EnvPrefix+entry.Name+"="+value.Text)
		}
	}
	return env
}

// variables returns those of mpirun that begin with prefix.
func variables(prefix string) []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool { return !strings.HasPrefix(entry, prefix) })
}

// resolve turns the values of -x into NAME=VALUE.
func (o *options) resolve(exports []string) (env []string) {
	for _, export := range exports {
		if strings.Contains(export, "=") {
			env = append(env, export)
		} else if prefix, isPattern := strings.CutSuffix(export, "*"); isPattern {
			env = append(env, variables(prefix)...)
		} else if value, ok := os.LookupEnv(export); ok {
			env = append(env, export+"="+value)
		} else {
			o.warning("-x %s: there is no such variable", export)
		}
	}
	return env
}

// absolute leaves a path as it is if mpirun's folder has gone.
func absolute(paths ...string) (list []string) {
	for _, path := range paths {
		full, _ := filepath.Abs(path)
		list = append(list, cmp.Or(full, path))
	}
	return list
}
