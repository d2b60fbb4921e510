package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/covey-mpi/covey/internal/base/version"
)

// synonyms gives the constant of Covey's that serves for each of the peers' own.
var synonyms = map[string]string{
	"MPI_SHORT_FLOAT": "MPI_REAL2", "MPI_C_SHORT_FLOAT_COMPLEX": "MPI_COMPLEX4", "MPI_ERRORS_THROW_EXCEPTIONS": "COVEY_ERRORS_THROW",
}

// extensionNames has the names by which programs know two of those.
var extensionNames = map[string]string{"MPI_SHORT_FLOAT": "MPIX_C_FLOAT16", "MPI_C_SHORT_FLOAT_COMPLEX": "MPIX_C_SHORT_FLOAT_COMPLEX"}

// served returns the ABI's handles that stand for one of Covey's, under the names that programs use.
func (a *abi) served() (list []foreignHandle) {
	for _, h := range a.handles {
		if _, known := a.standard(cmp.Or(synonyms[h.name], h.name)); known {
			h.name = cmp.Or(extensionNames[h.name], h.name)
			list = append(list, h)
		}
	}
	return list
}

// ownSections returns the ABI's constants that are no handles. A pointer or a member of a named
// enum that the ABI lacks keeps its standard value, as it does in the translation.
func (a *abi) ownSections() (list []section) {
	integers := maps.Clone(a.values)
	for _, s := range a.sections {
		if handleWord(s.c) != "" || s.c == "enum" || s.c == "macro" {
			continue
		}
		own := section{c: s.c}
		for _, c := range s.constants {
			if value, ok := integers[c.name]; ok {
				c.value = value
			}
			delete(integers, c.name)
			own.constants = append(own.constants, c)
		}
		list = append(list, own)
	}
	macros := section{c: "macro"}
	for _, name := range slices.Sorted(maps.Keys(integers)) {
		macros.constants = append(macros.constants, constant{name, integers[name]})
	}
	return append(list, macros)
}

// header returns the ABI's mpi.h, given the part that is written by hand.
func (a *abi) header(types string) string {
	var out text
	out.line("/* %s */\n\n/* MPI as Covey provides it in another implementation's ABI. */", notice)
	out.line("#ifndef COVEY_MPI_H\n#define COVEY_MPI_H\n\n#define COVEY_VERSION %q\n\n#include <stddef.h>\n#include <stdint.h>\n", version.Number)
	number := strings.Split(a.version, ".")
	out.line("#ifdef __cplusplus\nextern \"C\" {\n#endif\n")
	out.WriteString(strings.NewReplacer("@MAJOR@", number[0], "@MINOR@", number[1], "@PATCH@", number[2]).Replace(types))
	out.line("%s", fortranStatus)
	for _, name := range toolHandles {
		out.line("typedef struct MPI_ABI_%s *MPI_%[1]s;", name)
	}
	for _, h := range a.served() {
		if h.symbol != "" {
			out.line("extern struct ompi_predefined_%s_t %s;", objectWord(h.kind), h.symbol)
			out.line("#define %s ((MPI_%s)(void *)&%s)", h.name, h.kind, h.symbol)
		} else {
			out.line("#define %s ((MPI_%s)%d)", h.name, h.kind, h.value)
		}
	}
	for _, s := range a.ownSections() {
		s.write(&out)
	}
	for _, f := range a.callbacks {
		out.line("typedef %s;", f.prototype("MPI_"))
	}
	for _, f := range a.public() {
		out.line("%s;\n%s;", a.asCalled(f).prototype("MPI_"), a.asCalled(f).prototype("PMPI_"))
		if f.name == f.blocking+"_init" {
			out.line("%s;", f.prototype("MPIX_"))
		}
		if f.converts && a.handles[0].symbol == "" && !strings.HasPrefix(f.name, "File_") {
			out.line("#define MPI_%s(handle) ((%s)(handle))\n#define PMPI_%[1]s MPI_%[1]s", f.name, f.result)
		}
	}
	out.line("\n#ifdef __cplusplus\n}\n#endif\n\n#endif")
	return out.String()
}

// objectWord returns the word for a kind of handle in the type of Open MPI's predefined objects.
func objectWord(kind string) string {
	return cmp.Or(map[string]string{"Comm": "communicator", "Session": "instance"}[kind], strings.ToLower(kind))
}

// fortranFiles returns the generated parts of the ABI's mpif.h and modules, and a list for abi/modules.c.
func (a *abi) fortranFiles() map[string]string {
	own := &fortran{tables: &tables{sections: a.ownSections()}}
	for _, h := range a.served() {
		own.sections = append(own.sections, section{"MPI_" + h.kind, []constant{h.constant}})
	}
	var list []string
	for _, h := range a.handles {
		list = append(list, fmt.Sprintf("X(%s, %d)", strings.ToLower(h.name), h.value))
	}
	files := own.constantFiles()
	files["fortran_handles.h"] = "#define EACH_FORTRAN_HANDLE(X) " + strings.Join(list, " ") + "\n"
	return files
}
