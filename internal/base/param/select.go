package param

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Component describes one implementation of a framework. A framework's own component type
// embeds it.
type Component struct {
	Name    string
	Aliases []string // other names that a list of components may use
	Params  []*Param
	// External says that it is kept outside Covey's tree. Its name then means it alone, even if one
	// of ours otherwise stands in for a component of Open MPI with that name.
	External bool
	// Check, if set, returns why the component would decline on this machine, for ompi_info.
	// It may load libraries, since no job calls it.
	Check func(*Registry) error
}

// Describe returns c, for the types that embed it.
func (c *Component) Describe() *Component { return c }

// Described is any framework's component type, which embeds Component.
type Described interface{ Describe() *Component }

// Framework describes a family of interchangeable components, or just a group of parameters.
type Framework struct {
	Name       string
	Params     []*Param
	Components []*Component // sorted by name
	// Incomplete says that ranks may have other components than these, so a list may name any.
	Incomplete bool
	// Warnings are about components that could not be added. Load passes them on.
	Warnings []string

	list, verbose *Param
}

// NewFramework describes a framework, and gives it the parameters <name>, which lists the
// components to use, and <name>_base_verbose.
func NewFramework[C Described](name string, components []C, params ...*Param) *Framework {
	f := &Framework{Name: name}
	for _, c := range components {
		f.Components = append(f.Components, c.Describe())
	}
	slices.SortFunc(f.Components, func(a, b *Component) int { return cmp.Compare(a.Name, b.Name) })
	f.list = &Param{
		Name: name, Type: String, Level: UserBasic, Scope: AllEqual,
		Help: "The " + name + " components to use, separated by commas, or with a leading ^ those to leave out. " +
			"Empty means all.",
		Check: func(text string) error {
			_, err := f.parseFilter(text)
			return err
		},
	}
	f.verbose = &Param{
		Name: name + "_base_verbose", Type: Int, Default: "0", Level: DevDetail, Scope: Local,
		Help: "Above zero, each rank prints which " + name + " components it chose and why.",
	}
	f.Params = append([]*Param{f.list, f.verbose}, params...)
	return f
}

// filter is a parsed list of components.
type filter struct {
	names   []string
	exclude bool
}

func (l filter) allows(name string) bool {
	return len(l.names) == 0 || slices.Contains(l.names, name) != l.exclude
}

func (r *Registry) filter(framework string) (*Framework, filter) {
	f := r.Frameworks[slices.IndexFunc(r.Frameworks, func(f *Framework) bool { return f.Name == framework })]
	list, _ := f.parseFilter(r.Text(f.list)) // Load has checked it
	return f, list
}

// Allows reports whether the framework's list of components lets one be used.
func (r *Registry) Allows(framework, component string) bool {
	_, list := r.filter(framework)
	return list.allows(component)
}

// Names reports whether the framework's list of components asks for one by name.
func (r *Registry) Names(framework, component string) bool {
	_, list := r.filter(framework)
	return !list.exclude && slices.Contains(list.names, component)
}

// ListSource returns where the framework's list of components was set.
func (r *Registry) ListSource(framework string) Source {
	f, _ := r.filter(framework)
	return r.Value(f.list).Source
}

// Verbose reports whether the user has asked to see how the framework chooses its components.
func (r *Registry) Verbose(framework string) bool {
	f, _ := r.filter(framework)
	return r.Int(f.verbose) > 0
}

func (f *Framework) parseFilter(text string) (filter, error) {
	text, exclude := strings.CutPrefix(strings.ToLower(strings.TrimSpace(text)), "^")
	parsed := filter{exclude: exclude}
	for _, name := range List(text) {
		if strings.Contains(name, "^") {
			return filter{}, errors.New("^ goes once, at the start, and leaves out the whole list")
		}
		own, substitute := f.Component(name), f.substitute(name)
		if own == nil && substitute == nil && !exclude && !f.Incomplete {
			return filter{}, f.noSuchComponent(name)
		}
		if own != nil && (!exclude || own.Name != fallbacks[f.Name]) {
			parsed.names = append(parsed.names, own.Name)
		}
		if substitute != nil && !exclude && (own == nil || !own.External) {
			parsed.names = append(parsed.names, substitute.Name)
		}
	}
	return parsed, nil
}

// Component returns the component with this name or alias, or nil.
func (f *Framework) Component(name string) *Component {
	for _, c := range f.Components {
		if c.Name == name || slices.Contains(c.Aliases, name) {
			return c
		}
	}
	return nil
}

func (f *Framework) noSuchComponent(name string) error {
	var names []string
	for _, c := range f.Components {
		names = append(names, c.Name)
	}
	hint := ""
	if near := Nearest(name, names); near != "" {
		hint = "; did you mean " + near + "?"
	}
	return fmt.Errorf("there is no %s component %q (there are: %s)%s", f.Name, name, strings.Join(names, ", "), hint)
}

// Offer is a component's answer when asked whether it can run here.
type Offer[M any] struct {
	Name     string // filled in by Rank
	Module   M
	Priority int
}

// Query opens a component. An error is its reason to decline. Named says that the user listed it.
type Query[C, M any] func(component C, named bool) (Offer[M], error)

// Rank opens each component that the framework's list allows, and returns those that did not
// decline, best first. The result does not depend on the order of components: ties go by
// name. It is an error, which gives each reason, if none is left.
func Rank[C Described, M any](r *Registry, framework string, components []C, query Query[C, M]) ([]Offer[M], error) {
	f, list := r.filter(framework)
	byName := func(a, b C) int { return cmp.Compare(a.Describe().Name, b.Describe().Name) }
	var offers []Offer[M]
	var notes []string
	for _, c := range slices.SortedFunc(slices.Values(components), byName) {
		name := c.Describe().Name
		if !list.allows(name) {
			notes = append(notes, fmt.Sprintf("%s is left out by %s=%s", name, framework, r.Text(f.list)))
			continue
		}
		offer, err := query(c, slices.Contains(list.names, name))
		if err != nil {
			notes = append(notes, fmt.Sprintf("%s declined: %v", name, err))
			continue
		}
		offer.Name = name
		offers = append(offers, offer)
	}
	if len(offers) == 0 {
		return nil, fmt.Errorf("no %s component can run: %s", framework, strings.Join(notes, "; "))
	}
	slices.SortStableFunc(offers, func(a, b Offer[M]) int { return cmp.Compare(b.Priority, a.Priority) })
	if r.Int(f.verbose) > 0 {
		var chosen []string
		for _, offer := range offers {
			chosen = append(chosen, fmt.Sprintf("%s is usable with priority %d", offer.Name, offer.Priority))
		}
		fmt.Fprintf(r.Log, "%s: %s\n", framework, strings.Join(append(chosen, notes...), "; "))
	}
	return offers, nil
}

// Select returns the best offer from Rank, and closes the rest.
func Select[C Described, M interface{ Close() }](
	r *Registry, framework string, components []C, query Query[C, M],
) (Offer[M], error) {
	offers, err := Rank(r, framework, components, query)
	if err != nil {
		return Offer[M]{}, err
	}
	for _, offer := range offers[1:] {
		offer.Module.Close()
	}
	return offers[0], nil
}
