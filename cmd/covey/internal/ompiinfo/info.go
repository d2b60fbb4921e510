// Package ompiinfo is ompi_info: a view of the components and of the parameter registry, in Open
// MPI's formats. It imports only the base.
package ompiinfo

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/version"
)

// Config is what ompi_info shows.
type Config struct {
	Frameworks func(environ []string) []*param.Framework // parameters say which components are loaded
	Prefix     string
	Environ    []string
}

// Main runs ompi_info.
func Main(args []string, config Config, stdout, stderr io.Writer) error {
	o, err := parse(args)
	if err != nil {
		return err
	}
	var out strings.Builder
	switch {
	case o.help:
		out.WriteString(usage())
	case o.version:
		fmt.Fprintf(&out, "Covey v%s\nCompatible with Open MPI v%s\n", version.Number, version.OpenMPI)
	default:
		registry, err := o.load(config)
		if err != nil {
			return err
		}
		for _, warning := range slices.Concat(registry.Warnings, registry.Unsupported) {
			fmt.Fprintf(stderr, "covey: warning: %s\n", warning)
		}
		if err := o.show(printer{&out, o.parsable}, registry, config.Prefix); err != nil {
			return err
		}
	}
	_, err = io.WriteString(stdout, out.String())
	return err
}

func (o *options) load(config Config) (*param.Registry, error) {
	environ := append(slices.Clone(config.Environ), param.EnvInstallPrefix+"="+config.Prefix)
	var names []string
	for _, pair := range o.params {
		names, environ = append(names, pair[0]), append(environ, param.EnvPrefix+pair[0]+"="+pair[1])
	}
	environ = append(environ, param.EnvCommandLine+"="+strings.Join(names, ","))
	return param.Load(config.Frameworks(environ), environ)
}

func (o *options) show(p printer, r *param.Registry, prefix string) error {
	level, selections := param.Level(max(o.level, 1)), o.selections
	for _, name := range o.paths {
		if err := showPaths(p, prefix, name); err != nil {
			return err
		}
	}
	summary := o.all || len(selections)+len(o.paths)+len(o.types) == 0 && !o.config && !o.arch
	if summary || o.config {
		p.field("Package", "package", "Covey")
		p.field("Covey", "covey:version:full", version.Number)
		p.field("Open MPI", "ompi:version:full", version.OpenMPI) // Spack looks for this line
		p.field("MPI API", "mpi-api:version:full", "5.0.0")
		p.field("Prefix", "path:prefix", prefix)
		p.field("Built with", "build:go", runtime.Version()+" for "+runtime.GOOS+"/"+runtime.GOARCH)
		showBindings(p, prefix)
		p.field("Thread support", "option:threads", "posix (MPI_THREAD_MULTIPLE: yes)")
	}
	if summary || o.config || o.arch {
		showArchitecture(p)
	}
	if summary || o.types != nil && selections == nil {
		selections = [][2]string{{"all", "all"}}
	}
	if o.all && o.level == 0 {
		level = param.DevAll
	}
	for _, selection := range selections {
		chosen, err := resolve(r, selection[0], selection[1])
		if err != nil {
			return err
		}
		for _, f := range r.Frameworks {
			for _, c := range f.Components {
				if chosen(f.Name, c.Name) {
					p.component(f.Name, c.Name)
					p.availability(r, f.Name, c)
				}
			}
		}
		for _, entry := range r.Entries() {
			wanted := o.types == nil && (o.all || o.selections != nil) || slices.Contains(o.types, entry.Type.String())
			if wanted && entry.Level <= level && chosen(entry.Framework, entry.Component) {
				p.param(entry, r.Value(entry.Param))
			}
		}
	}
	return nil
}

// resolve checks the operands of --param, and returns a function that reports whether they select a component.
func resolve(r *param.Registry, framework, component string) (func(framework, component string) bool, error) {
	var frameworks, components []string
	for _, f := range r.Frameworks {
		frameworks = append(frameworks, f.Name)
		if framework != "all" && framework != f.Name {
			continue
		}
		components = append(components, "base")
		for _, c := range f.Components {
			components = append(components, c.Name)
		}
		if c := f.Component(component); c != nil {
			component = c.Name
		}
	}
	if len(components) == 0 {
		return nil, errors.New("there is no framework " + framework + "; there are: " + strings.Join(frameworks, ", "))
	}
	if component != "all" && !slices.Contains(components, component) {
		return nil, errors.New("there is no component " + component + "; there are: " + strings.Join(components, ", "))
	}
	return func(f, c string) bool {
		return (framework == "all" || framework == f) && (component == "all" || component == c)
	}, nil
}
