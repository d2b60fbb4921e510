package main

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/covey-mpi/covey/internal/base/version"
)

// abi is the constants of another implementation's ABI, beside the standard's tables.
type abi struct {
	*tables
	values  map[string]int64
	handles []foreignHandle
	lacks   []string
	classes []cxxClass
	version string // of the implementation that it stands in for
}

// foreignHandle is a predefined handle. In Open MPI it has an object, and its value is Fortran's.
type foreignHandle struct {
	constant
	kind, symbol, size string
}

var objectSymbol = regexp.MustCompile(`(\w+)(=\w+)?:(\w+)`)

func (t *tables) readABI(path string) (*abi, error) {
	a, own, symbols := &abi{tables: t, values: map[string]int64{}}, &tables{}, map[string]string{}
	err := eachLine(path, func(line string) error {
		if names, ok := strings.CutPrefix(line, "lacks "); ok {
			a.lacks = append(a.lacks, strings.Fields(names)...)
			return nil
		}
		if words := strings.Fields(line); words[0] == "class" {
			if len(a.classes) == 0 || a.classes[len(a.classes)-1].name != words[1] {
				a.classes = append(a.classes, cxxClass{name: words[1]})
			}
			last := &a.classes[len(a.classes)-1]
			last.methods = append(last.methods, words[2:]...)
			return nil
		}
		for _, m := range objectSymbol.FindAllStringSubmatch(line, -1) {
			symbols["MPI_"+m[1]] = m[3]
		}
		return own.readConstants(objectSymbol.ReplaceAllString(line, "$1$2"))
	})
	for _, s := range own.sections {
		words := strings.Fields(s.c)
		for _, c := range s.constants {
			if s.c == "macro" {
				a.values[c.name] = c.value
				continue
			}
			h := foreignHandle{constant: constant{c.name, int64(int32(c.value))}, kind: strings.TrimPrefix(words[0], "MPI_")}
			if len(words) == 3 {
				h.size, h.symbol = words[1], cmp.Or(symbols[c.name], words[2]+strings.ToLower(strings.TrimPrefix(c.name, "MPI_")))
			}
			a.handles = append(a.handles, h)
		}
	}
	return a, err
}

// generateABIs returns the generated sources of the libraries for other ABIs. They are bulky, so make
// has them written as it builds.
func generateABIs(root string) (map[string]string, error) {
	t, err := load(root)
	if err != nil {
		return nil, err
	}
	files := map[string]string{"standard.h": t.standardCalls()}
	for name, number := range map[string]string{"openmpi": version.OpenMPI, "mpich": version.MPICH} {
		own, err := t.generateABI(root, name, number)
		if err != nil {
			return nil, err
		}
		for file, content := range own {
			files[name+"/"+file] = content
		}
	}
	return files, nil
}

func (t *tables) generateABI(root, name, number string) (map[string]string, error) {
	a, err := t.readABI(filepath.Join(root, "table", name+".txt"))
	if err != nil {
		return nil, err
	}
	a.version = number
	const byHandPattern = `(?m)^FOREIGN\(\w+, (\w+),`
	byHand, err := definedInC(root+"/abi/*.c", byHandPattern)
	if err != nil {
		return nil, err
	}
	ownByHand, err := definedInC(root+"/abi/"+name+"/calls.inc", byHandPattern)
	if err != nil {
		return nil, err
	}
	maps.Copy(byHand, ownByHand)
	types, err := os.ReadFile(filepath.Join(root, "abi", name, "mpi.h.in"))
	if err != nil {
		return nil, err
	}
	files := a.fortranFiles()
	files["values.h"], files["calls.h"], files["include/mpi.h"] = a.conversions(), a.calls(byHand), a.header(string(types))
	files["cxx_virtuals.h"], files["cxx_methods.h"], err = a.cxxSources()
	return files, err
}

// standard returns the value that the standard ABI gives a constant.
func (t *tables) standard(name string) (value int64, ok bool) {
	for _, s := range t.sections {
		if i := slices.IndexFunc(s.constants, func(c constant) bool { return c.name == name }); i >= 0 {
			return s.constants[i].value, true
		}
	}
	return 0, false
}

// standardCalls gives the front's functions again, as private ones: their names are taken.
func (t *tables) standardCalls() string {
	var out text
	out.line("/* %s */\n#pragma once\n\n#include \"front.h\"\n", notice)
	for _, f := range t.functions {
		if body := t.body(f); body != "" {
			out.line("#define %s standard_%s\nstatic inline %s {\n    %s\n}", f.named("PMPI_"), f.name, f.prototype("PMPI_"), body)
		}
	}
	return out.String()
}

// asCalled returns a function as both ABIs declare it.
func (a *abi) asCalled(f function) function {
	if f.is("foreign_large") && !f.large {
		twin := a.functions[slices.IndexFunc(a.functions, func(g function) bool { return g.name == f.name+"_c" })]
		f.params, f.large = twin.params, true
	}
	return f
}

// conversions returns the ABI's constants, and the functions between them and the standard's.
func (a *abi) conversions() string {
	var out text
	out.line("/* %s */\n#pragma once\n", notice)
	out.line("#define FOREIGN_RELEASE %q", a.version)
	for _, name := range slices.Sorted(maps.Keys(a.values)) {
		out.line("#define FOREIGN_%s (%d)", strings.TrimPrefix(name, "MPI_"), a.values[name])
	}
	for _, d := range domains {
		d.write(&out, a)
	}
	var all, objects []pair
	var list []string
	for _, h := range handles {
		var pairs []pair
		for _, p := range a.handles {
			if p.kind != h.c {
				continue
			}
			value, known := a.standard(cmp.Or(synonyms[p.name], p.name))
			if known && !slices.Contains(pairs, pair{p.value, value}) {
				pairs = append(pairs, pair{p.value, value})
			}
			if object := (pair{p.value, value}); p.symbol != "" && (!known || !slices.Contains(objects, object)) {
				objects, list = append(objects, object), append(list, fmt.Sprintf("X(%s, %s, %d)", p.symbol, p.size, value))
			}
		}
		writeSwitch(&out, "from_integer_"+h.c, pairs, "(uint32_t)x ^ FOREIGN_MARK")
		for _, p := range pairs {
			if !slices.ContainsFunc(all, func(q pair) bool { return q.to == p.to }) {
				all = append(all, p)
			}
		}
	}
	writeSwitch(&out, "predefined_integer", reversed(all), "(int)(x ^ FOREIGN_MARK)")
	out.line("\n/* X(symbol, size, standard value or 0) */\n#define EACH_OBJECT(X) %s", strings.Join(list, " \\\n    "))
	return out.String()
}
