package main

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// abi is the constants of another implementation's ABI, beside the standard's tables.
type abi struct {
	*tables
	values  map[string]int64
	handles []foreignHandle
	lacks   []string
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
	byHand, err := definedInC(root+"/abi/*.c", `(?m)^FOREIGN\(\w+, (\w+),`)
	if err != nil {
		return nil, err
	}
	files := map[string]string{"standard.h": t.standardCalls()}
	for _, name := range []string{"openmpi", "mpich"} {
		a, err := t.readABI(filepath.Join(root, "table", name+".txt"))
		if err != nil {
			return nil, err
		}
		files[name+"/values.h"], files[name+"/calls.h"] = a.conversions(), a.calls(byHand)
		files[name+"/include/mpi.h"] = a.header()
	}
	return files, nil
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
			out.line("#define PMPI_%s standard_%[1]s\nstatic inline %s {\n    %s\n}", f.name, f.prototype("PMPI_"), body)
		}
	}
	return out.String()
}

// header is the mpi.h that the Fortran layer is compiled against. Constants that the ABI lacks
// keep their standard values, as they do in the translation.
func (a *abi) header() string {
	var out text
	out.line("/* %s */\n#pragma once\n\n#include <stdint.h>\n", notice)
	out.line("typedef intptr_t MPI_Aint;\ntypedef int64_t MPI_Offset, MPI_Count;\ntypedef int MPI_Fint;\n\n#include \"types.h\"\n")
	out.line("typedef foreign_Status MPI_Status;")
	for _, h := range handles {
		out.line("typedef foreign_%s MPI_%[1]s;", h.c)
	}
	for _, name := range toolHandles {
		out.line("typedef struct MPI_ABI_%s *MPI_%[1]s;", name)
	}
	var inFortran []string
	for _, h := range a.handles {
		inFortran = append(inFortran, fmt.Sprintf("X(%s, %d)", strings.ToLower(h.name), h.value))
		if h.symbol != "" {
			out.line("extern char %s[];\n#define %s ((MPI_%s)%[1]s)", h.symbol, h.name, h.kind)
		} else {
			out.line("#define %s ((MPI_%s)%d)", h.name, h.kind, h.value)
		}
	}
	out.line("#define EACH_FORTRAN_HANDLE(X) %s", strings.Join(inFortran, " "))
	for _, s := range a.sections {
		if slices.ContainsFunc(a.handles, func(h foreignHandle) bool { return "MPI_"+h.kind == s.c }) {
			continue
		}
		own := section{c: s.c}
		for _, c := range s.constants {
			if value, ok := a.values[c.name]; ok {
				c.value = value
			}
			if !strings.HasPrefix(c.name, "MPI_ABI_") {
				own.constants = append(own.constants, c)
			}
		}
		own.write(&out)
	}
	for _, f := range a.callbacks {
		out.line("typedef %s;", f.prototype("MPI_"))
	}
	for _, f := range a.functions {
		out.line("%s;", a.asCalled(f).prototype("PMPI_"))
		if f.converts && a.handles[0].symbol == "" {
			out.line("#define PMPI_%s(handle) ((%s)(handle))", f.name, f.result)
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

// synonyms gives the standard's type that serves for each of the peers' own, which have MPIX_ names there.
var synonyms = map[string]string{"MPI_SHORT_FLOAT": "MPI_REAL2", "MPI_C_SHORT_FLOAT_COMPLEX": "MPI_COMPLEX4"}

// conversions returns the ABI's constants, and the functions between them and the standard's.
func (a *abi) conversions() string {
	var out text
	out.line("/* %s */\n#pragma once\n", notice)
	for _, s := range a.sections {
		for _, c := range s.constants {
			if value, ok := a.values[c.name]; ok {
				out.line("#define FOREIGN_%s (%d)", strings.TrimPrefix(c.name, "MPI_"), value)
			}
		}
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
