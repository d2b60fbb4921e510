package components

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/components/dlopen"
	"github.com/covey-mpi/covey/internal/components/external"
	"github.com/covey-mpi/covey/internal/components/registry"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/mpi/mca"
	"github.com/covey-mpi/covey/mpi/mca/btl"
	"github.com/covey-mpi/covey/mpi/mca/coll"
	"github.com/covey-mpi/covey/mpi/mca/mtl"
)

// This file adds the components that are kept outside the tree.

// ForLauncher describes the frameworks to mpirun, which cannot know what components a program has
// linked or will load. It leaves it to the ranks to refuse a name.
func ForLauncher() []*param.Framework {
	frameworks := All().Frameworks()
	for _, f := range frameworks {
		f.Incomplete = slices.Contains([]string{"btl", "coll", "mtl"}, f.Name)
	}
	return frameworks
}

// add adapts a component and appends it to a framework's list, unless its name or that of a parameter is taken.
func add[P any, C param.Described](list *[]C, adapt func(P) (C, error), component P) error {
	adapted, err := adapt(component)
	if err != nil {
		return err
	}
	fresh := adapted.Describe()
	for _, c := range *list {
		other := c.Describe()
		if other.Name == fresh.Name || slices.Contains(other.Aliases, fresh.Name) {
			return fmt.Errorf("there is a component named %s already", fresh.Name)
		}
		for _, p := range fresh.Params {
			if slices.ContainsFunc(other.Params, func(q *param.Param) bool { return q.Name == p.Name }) {
				return fmt.Errorf("its parameter %s belongs to %s", p.Name, other.Name)
			}
		}
	}
	*list = append(*list, adapted)
	return nil
}

func addRegistered(all *core.Components) {
	note := func(framework, name string, err error) {
		if err != nil {
			all.Skipped = append(all.Skipped, fmt.Sprintf("%s %s, which this program has registered, is skipped: %v", framework, name, err))
		}
	}
	for _, c := range registry.List[btl.Component]() {
		note("btl", c.Name, add(&all.BTL, external.BTL, c))
	}
	for _, c := range registry.List[mtl.Component]() {
		note("mtl", c.Name, add(&all.MTL, external.MTL, c))
	}
	for _, c := range registry.List[coll.Component]() {
		note("coll", c.Name, add(&all.Coll, external.Coll, c))
	}
}

// Load returns All, and the components in the libraries that a rank with this environment finds. Of two
// libraries with one name, it uses the first that loads.
func Load(environ []string) core.Components {
	l := loading{Components: All(), loaded: map[string]bool{}}
	for folder := range strings.SplitSeq(param.Peek(environ, param.ComponentPath), string(os.PathListSeparator)) {
		folder = strings.TrimSpace(folder)
		// Open MPI has these two words for its own folders.
		if folder != "" && folder != "SYSTEM_DEFAULT" && folder != "USER_DEFAULT" {
			l.search(folder, true)
		}
	}
	if prefix := param.Getenv(environ, param.EnvInstallPrefix); prefix != "" {
		l.search(filepath.Join(prefix, "lib", "covey"), false)
	}
	for _, f := range l.failures {
		l.standIn(f)
	}
	return l.Components
}

// loading is the state of one call of Load.
type loading struct {
	core.Components
	loaded   map[string]bool // by the file's name
	failures []failure
}

type failure struct {
	dlopen.File
	err error
}

func (l *loading) warn(format string, args ...any) {
	l.Skipped = append(l.Skipped, fmt.Sprintf(format, args...))
}

// search loads the libraries in a folder. If the user has not named the folder, it may be missing, and
// a program that cannot load any library says so only when it is asked for one.
func (l *loading) search(folder string, named bool) {
	files, err := dlopen.Find(folder)
	if err != nil && (named || !errors.Is(err, os.ErrNotExist)) {
		l.warn("cannot look for components: %v", err)
	}
	var others []string
	for _, file := range files {
		name := filepath.Base(file.Path)
		if file.Framework != "btl" && file.Framework != "mtl" {
			others = append(others, name)
			continue
		}
		if l.loaded[name] {
			continue
		}
		err := l.load(file)
		l.loaded[name] = err == nil
		if err == nil {
			continue
		}
		l.failures = append(l.failures, failure{file, err})
		if named || !errors.Is(err, dlopen.ErrAbsent) {
			l.warn("%s is skipped: %v", file.Path, err)
		}
	}
	if others != nil {
		l.warn("only a btl or an mtl can be loaded, so these in %s are skipped: %s", folder, strings.Join(others, ", "))
	}
}

func (l *loading) load(file dlopen.File) error {
	if file.Framework == "btl" {
		c, err := dlopen.BTL(file)
		if err != nil {
			return err
		}
		return add(&l.BTL, external.BTL, c)
	}
	c, err := dlopen.MTL(file)
	if err != nil {
		return err
	}
	return add(&l.MTL, external.MTL, c)
}

// standIn adds a component that declines with the reason why a library was skipped, so that a job
// which names it hears that reason. It adds none if the name is taken or is not valid.
func (l *loading) standIn(f failure) {
	info, reason := mca.Info{Name: f.Name}, fmt.Errorf("%s is skipped: %w", f.Path, f.err)
	if f.Framework == "btl" {
		_ = add(&l.BTL, external.BTL, btl.Component{Info: info, Open: func(mca.Env, func()) (btl.Module, error) { return nil, reason }})
	} else {
		_ = add(&l.MTL, external.MTL, mtl.Component{Info: info, Open: func(mca.Env) (mtl.Module, error) { return nil, reason }})
	}
}
