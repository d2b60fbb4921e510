package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/covey-mpi/covey/internal/base/errs"
)

type param struct {
	kind
	name, shape string
	length      string // of an array or a string, if the table gives it
	twinOnly    bool
}

type function struct {
	name       string // without MPI_
	base       string // the name without _c
	params     []param
	frame      []param // what the core gets: the parameters of the twin, so that one method serves both
	result     string
	large      bool
	standing   string // "", "removed", "extension" or "private"
	attributes []string
	settings   map[string]string // the attributes of the form NAME=VALUE
	blocking   string            // of a collective whose three forms have one method: the name of its blocking form
	converts   bool              // it only turns a handle into an integer, or back
}

// knownAttributes lists the attributes that the tables' headings explain.
var knownAttributes = strings.Fields(`collective removed extension mpix private deprecated c_only outlasts foreign_large
	agreed reads writes at_offset at_shared by_all file_errors running query by of tool anytime predefined`)

func (f function) is(attribute string) bool { return slices.Contains(f.attributes, attribute) }

// named returns the name of f after a prefix such as PMPI_, which gains an X where f needs that.
func (f function) named(prefix string) string {
	if f.is("mpix") {
		prefix = strings.NewReplacer("MPI_", "MPIX_", "mpi_", "mpix_").Replace(prefix)
	}
	return prefix + f.name
}

type constant struct {
	name  string // with its prefix
	value int64
}

func (c constant) private() bool { return strings.HasPrefix(c.name, "COVEY_") }

// section is constants of one C type.
type section struct {
	c         string
	constants []constant
}

type tables struct {
	kinds           map[string]kind
	callbacks       []function
	functions       []function
	sections        []section
	inCore, inFront map[string]bool
	direct          map[string]bool
}

// public returns the functions that a library exports.
func (t *tables) public() []function {
	return slices.DeleteFunc(slices.Clone(t.functions), func(f function) bool { return f.is("private") })
}

func readTables(folder string) (*tables, error) {
	t := &tables{kinds: builtInKinds()}
	if err := eachLine(filepath.Join(folder, "callbacks.txt"), t.functionReader(&t.callbacks)); err != nil {
		return nil, err
	}
	for _, f := range t.callbacks {
		k := kind{c: "MPI_" + f.base + " *", check: "callback"}
		if f.is("predefined") {
			k.check = "address"
		}
		if f.large {
			k.large = "MPI_" + f.name + " *"
		}
		t.kinds[f.base] = k
	}
	if err := eachLine(filepath.Join(folder, "functions.txt"), t.functionReader(&t.functions)); err != nil {
		return nil, err
	}
	t.addConversions()
	classes, added := section{c: "enum"}, section{c: "macro"} // programs test for the latter with #ifdef
	for class := range errs.Classes {
		if c := (constant{class.Name(), int64(class)}); class <= errs.ABI {
			classes.constants = append(classes.constants, c)
		} else if class.Standard() {
			added.constants = append(added.constants, c)
		}
	}
	t.sections = []section{classes, added}
	return t, eachLine(filepath.Join(folder, "constants.txt"), t.readConstants)
}

func eachLine(path string, read func(line string) error) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	for i, line := range strings.Split(string(content), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		if err := read(line); err != nil {
			return fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
	}
	return nil
}

var (
	functionSyntax = regexp.MustCompile(`^(\w+)\((.*)\)(?: -> (\w+))?((?: \w+(?:=\w+)?)*)$`)
	paramSyntax    = regexp.MustCompile(`^(\+?)(\*\[\]|\[\]|\*|&|)(\w+)(?: (\w+))?(?:\{(\w+)\})?$`)
	groupName      = regexp.MustCompile(`@\w+`)
)

func (t *tables) functionReader(into *[]function) func(string) error {
	groups := map[string]string{}
	expand := func(list string) string {
		return groupName.ReplaceAllStringFunc(list, func(name string) string { return groups[name] })
	}
	return func(line string) error {
		if name, list, ok := strings.Cut(line, " = "); ok {
			groups[name] = expand(list)
			return nil
		}
		m := functionSyntax.FindStringSubmatch(line)
		if m == nil {
			return fmt.Errorf("cannot read %q", line)
		}
		f := function{result: "int", attributes: strings.Fields(m[4]), settings: map[string]string{}}
		for _, word := range f.attributes {
			attribute, value, _ := strings.Cut(word, "=")
			f.settings[attribute] = value
			if !slices.Contains(knownAttributes, attribute) {
				return fmt.Errorf("%q is not a known attribute", attribute)
			}
			if attribute == "removed" || attribute == "extension" || attribute == "private" {
				f.standing = attribute
			}
		}
		if m[3] != "" {
			f.result = t.kinds[m[3]].c
		}
		name, list := m[1], expand(m[2])
		forms := [][2]string{{name, list}}
		if f.is("collective") {
			f.blocking = name
			forms = append(forms, [2]string{"I" + strings.ToLower(name), list + ", *request"}, [2]string{name + "_init", list + ", info, *request"})
		}
		for _, form := range forms {
			f.name, f.base = form[0], form[0]
			var err error
			f.params, err = t.parseParams(form[1])
			if err != nil {
				return err
			}
			*into = append(*into, withTwin(f)...)
		}
		return nil
	}
}

func (t *tables) parseParams(list string) ([]param, error) {
	if list == "" {
		return nil, nil
	}
	var params []param
	for word := range strings.SplitSeq(list, ", ") {
		m := paramSyntax.FindStringSubmatch(word)
		if m == nil || t.kinds[m[3]].c == "" {
			return nil, fmt.Errorf("%q is not a parameter of a known kind", word)
		}
		if m[4] == "" {
			m[4] = m[3]
		}
		params = append(params, param{t.kinds[m[3]], m[4], m[2], m[5], m[1] != ""})
	}
	return params, nil
}

func withTwin(f function) []function {
	f.frame = slices.Clone(f.params)
	if !slices.ContainsFunc(f.params, func(p param) bool { return p.large != "" }) {
		return []function{f}
	}
	twin := f
	twin.name, twin.large, twin.params = f.name+"_c", true, slices.Clone(f.params)
	for i, p := range twin.params {
		if p.large != "" {
			twin.params[i].c = p.large
		}
	}
	f.params = slices.DeleteFunc(f.params, func(p param) bool { return p.twinOnly })
	return []function{f, twin}
}

// addConversions adds the functions between each kind of handle and an integer.
func (t *tables) addConversions() {
	for _, h := range handles {
		add := func(suffix, from, to, standing string) {
			name := h.word + "_" + suffix
			t.functions = append(t.functions, function{
				name: name, base: name, params: []param{{kind: t.kinds[from], name: h.kind}},
				result: t.kinds[to].c, standing: standing, converts: true,
			})
		}
		add("toint", h.kind, "int", "")
		add("fromint", "int", h.kind, "")
		add("c2f", h.kind, "fint", "extension")
		add("f2c", "fint", h.kind, "extension")
	}
}

func (t *tables) readConstants(line string) error {
	if c, ok := strings.CutPrefix(line, "["); ok {
		t.sections = append(t.sections, section{c: strings.TrimSuffix(c, "]")})
		return nil
	}
	s := &t.sections[len(t.sections)-1]
	for word := range strings.FieldsSeq(line) {
		name, number, given := strings.Cut(word, "=")
		if prefix, _, _ := strings.Cut(name, "_"); !slices.Contains([]string{"MPIX", "OMPI", "COVEY"}, prefix) {
			name = "MPI_" + name
		}
		value, err := strconv.ParseInt(number, 0, 64)
		if !given && len(s.constants) > 0 {
			value, err = s.constants[len(s.constants)-1].value+1, nil
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		s.constants = append(s.constants, constant{name, value})
	}
	return nil
}
