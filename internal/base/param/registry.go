package param

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Registry holds the value of every parameter for one rank. It does not change after Load.
type Registry struct {
	// Frameworks are those given to Load.
	Frameworks []*Framework
	// Warnings describe settings that are doubtful but not wrong. One process of a job prints them.
	Warnings []string
	// Unsupported describes settings that would change what a job does under Open MPI, and cannot here. mpirun prints them.
	Unsupported []string
	// Exports are the -x arguments in tune files, and the items of mca_base_env_list.
	Exports []string
	// Unknown holds, as NAME=VALUE, what files set for a component that an Incomplete framework may lack.
	Unknown []string
	// Log receives the output that the verbose parameters ask for.
	Log io.Writer

	names  map[string]name
	values map[string]Value // by the parameter's own name
}

// name is one spelling of a parameter.
type name struct {
	param      *Param
	deprecated bool
}

// Load gives each parameter of the frameworks its value from environ and the files that it
// points to. Where sources disagree the strongest wins, and only the winner must be valid.
func Load(frameworks []*Framework, environ []string) (*Registry, error) {
	settings, exports, err := gather(environ)
	if err != nil {
		return nil, err
	}
	r := &Registry{
		Frameworks: frameworks, Exports: exports, Log: os.Stderr,
		names: map[string]name{}, values: map[string]Value{},
	}
	entries := r.Entries()
	for _, entry := range entries {
		r.names[entry.Name] = name{param: entry.Param}
		for _, synonym := range entry.Synonyms {
			r.names[synonym.Name] = name{entry.Param, synonym.Deprecated}
		}
	}
	for _, f := range frameworks {
		r.Warnings = append(r.Warnings, f.Warnings...)
	}
	r.Unknown = r.unknown(settings)
	winners := r.winners(settings)
	for _, entry := range entries {
		s, ok := winners[entry.Param]
		if !ok {
			s = setting{name: entry.Name, text: entry.Default}
		}
		value, err := entry.parse(s.text)
		if err != nil {
			return nil, fmt.Errorf("parameter %s has the bad value %q, from %s: %w", s.name, s.text, s.source, err)
		}
		value.Source = s.source
		r.values[entry.Name] = value
	}
	for export := range strings.SplitSeq(r.values[envList.Name].Text, cmp.Or(r.values[envListDelimiter.Name].Text, ";")) {
		export = strings.TrimSpace(export)
		if export != "" {
			r.Exports = append(r.Exports, export)
		}
	}
	return r, nil
}

func (r *Registry) unknown(settings []setting) (list []string) {
	strongest := map[string]setting{}
	for _, s := range settings {
		strongest[s.name] = s
	}
	for name, s := range strongest {
		mayOwn := func(f *Framework) bool { return f.Incomplete && strings.HasPrefix(name, f.Name+"_") }
		if _, known := r.names[name]; !known && s.source.Path != "" && slices.ContainsFunc(r.Frameworks, mayOwn) {
			list = append(list, name+"="+s.text)
		}
	}
	slices.Sort(list)
	return list
}

// winners returns the last usable setting of each parameter, and warns of the doubtful ones.
func (r *Registry) winners(settings []setting) map[*Param]setting {
	winners, warned := map[*Param]setting{}, map[string]bool{}
	for _, s := range settings {
		s = translate(s)
		known, ok := r.names[s.name]
		warning := ""
		switch {
		case !ok && insteadOf(s) != "" && !warned[s.name]:
			warned[s.name] = true
			r.Unsupported = append(r.Unsupported, fmt.Sprintf("parameter %s, from %s, has no effect in Covey: %s", s.name, s.source, insteadOf(s)))
		case !ok:
			if near := r.nearest(s.name); near != "" {
				warning = "does not exist; did you mean " + near + "?"
			}
		case known.param.DefaultOnly:
			warning = fmt.Sprintf("cannot be changed, and stays %q", known.param.Default)
		case known.deprecated:
			warning = "is deprecated; use " + known.param.Name
			fallthrough
		default:
			winners[known.param] = s
		}
		if warning != "" && !warned[s.name] {
			warned[s.name] = true
			r.Warnings = append(r.Warnings, fmt.Sprintf("parameter %s, from %s, %s", s.name, s.source, warning))
		}
	}
	return winners
}

func (r *Registry) nearest(unknown string) string {
	if slices.ContainsFunc(openMPIOnly, func(prefix string) bool { return strings.HasPrefix(unknown+"_", prefix+"_") }) {
		return ""
	}
	return Nearest(unknown, slices.Sorted(maps.Keys(r.names)))
}

// Nearest returns the first candidate that word is most likely a misspelling of, or "".
func Nearest(word string, candidates []string) string {
	best, limit := "", 1+min(len(word)/4, 1) // one slip in a short word, two in a long one
	letters := slices.Sorted(slices.Values([]byte(word)))
	for _, candidate := range candidates {
		if max(len(word)-len(candidate), len(candidate)-len(word)) > limit {
			continue
		}
		distance := levenshtein.ComputeDistance(word, candidate)
		if distance == 2 && slices.Equal(letters, slices.Sorted(slices.Values([]byte(candidate)))) {
			distance = 1 // two letters swapped
		}
		if distance <= limit {
			best, limit = candidate, distance-1
		}
	}
	return best
}

// Value returns the value of p, which must belong to one of the registry's frameworks.
func (r *Registry) Value(p *Param) Value {
	value, ok := r.values[p.Name]
	if !ok {
		panic("mca: parameter " + p.Name + " is not listed by its component")
	}
	return value
}

// Int returns the value of an Int or a Size whose limits fit an int, or the number of an Enum.
func (r *Registry) Int(p *Param) int { return int(r.Value(p).Number) }

// Bool returns the value of a Bool.
func (r *Registry) Bool(p *Param) bool { return r.Value(p).Number != 0 }

// Text returns the value of a String, or the name of an Enum's value.
func (r *Registry) Text(p *Param) string { return r.Value(p).Text }

// Entry is a parameter with its place in the tree.
type Entry struct {
	*Param
	Framework string
	Component string // "base" for the framework's own
}

// Entries lists the parameters of the registry's frameworks.
func (r *Registry) Entries() []Entry { return Entries(r.Frameworks) }

// Entries lists every parameter, by framework and then by component.
func Entries(frameworks []*Framework) []Entry {
	var entries []Entry
	for _, f := range frameworks {
		for _, p := range f.Params {
			entries = append(entries, Entry{p, f.Name, "base"})
		}
		for _, c := range f.Components {
			for _, p := range c.Params {
				entries = append(entries, Entry{p, f.Name, c.Name})
			}
		}
	}
	return entries
}
