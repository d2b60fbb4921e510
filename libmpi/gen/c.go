package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/covey-mpi/covey/internal/base/version"
)

func declare(cType, name string) string {
	switch {
	case cType == "...":
		return cType
	case strings.Contains(cType, "%s"):
		return fmt.Sprintf(cType, name)
	case strings.HasSuffix(cType, "*"):
		return cType + name
	}
	return cType + " " + name
}

// declaration writes an array as a pointer. Given brackets, gcc warns of the constants that
// stand in for one, such as MPI_UNWEIGHTED.
func (p param) declaration() string {
	switch p.shape {
	case "":
		return declare(p.c, p.name)
	case "[]":
		return "const " + declare(p.c, "*"+p.name)
	}
	return declare(p.c, "*"+p.name)
}

func (f function) prototype(prefix string) string {
	var params []string
	for _, p := range f.params {
		params = append(params, p.declaration())
	}
	return fmt.Sprintf("%s %s(%s)", f.result, f.named(prefix), cmp.Or(strings.Join(params, ", "), "void"))
}

const headerTypes = `
typedef intptr_t MPI_Aint;
typedef int64_t MPI_Offset;
typedef int64_t MPI_Count;

typedef struct {
    int MPI_SOURCE;
    int MPI_TAG;
    int MPI_ERROR;
    int MPI_internal[5];
} MPI_Status;
` + fortranStatus

const fortranStatus = `
typedef int MPI_Fint;

/* Fortran's status has the same layout. The variables are null in a program with no Fortran. */
typedef MPI_Status MPI_F08_status;
extern MPI_Fint *MPI_F_STATUS_IGNORE, *MPI_F_STATUSES_IGNORE;
extern MPI_F08_status *MPI_F08_STATUS_IGNORE, *MPI_F08_STATUSES_IGNORE;
`

func (t *tables) header() string {
	var out text
	out.line("/* %s */\n", notice)
	out.line("/* The MPI 5.0 standard ABI, as Covey provides it. */")
	out.line("#ifndef COVEY_MPI_H\n#define COVEY_MPI_H\n\n#define COVEY_VERSION %q\n\n#include <stdint.h>\n", version.Number)
	out.line("#ifdef __cplusplus\nextern \"C\" {\n#endif\n%s", headerTypes)
	for _, h := range handles {
		out.line("typedef struct MPI_ABI_%s *MPI_%[1]s;", h.c)
	}
	for _, name := range toolHandles {
		out.line("typedef struct MPI_ABI_%s *MPI_%[1]s;", name)
	}
	for _, s := range t.sections {
		s.write(&out)
	}
	out.line("")
	for _, f := range t.callbacks {
		out.line("typedef %s;", f.prototype("MPI_"))
	}
	for _, part := range [][2]string{
		{"", "The standard's functions, and with the prefix MPIX_ those of fault tolerance."},
		{"removed", "Functions that MPI-3 removed."},
		{"extension", "Conversions for Fortran, which the standard ABI leaves out."},
	} {
		out.line("\n/* %s */", part[1])
		for _, f := range t.functions {
			if f.standing == part[0] {
				out.line("%s;\n%s;", f.prototype("MPI_"), f.prototype("PMPI_"))
			}
		}
	}
	out.line("\n/* mpi4py looks for fault tolerance only in Open MPI. Unless it is told, its Shrink is MPI_Comm_dup. */\n#ifdef Py_PYTHON_H")
	for name := range strings.FieldsSeq(knownToMpi4py) {
		out.line("#define PyMPI_HAVE_MPIX_%s 1", name)
	}
	out.line("#endif\n\n#ifdef __cplusplus\n}\n#endif\n\n#endif")
	return out.String()
}

const knownToMpi4py = `ERR_PROC_FAILED ERR_PROC_FAILED_PENDING ERR_REVOKED Comm_revoke Comm_is_revoked Comm_shrink Comm_ishrink
	Comm_agree Comm_iagree Comm_get_failed Comm_ack_failed`

func (s section) write(out *text) {
	out.line("")
	name, isEnum := strings.CutPrefix(s.c, "enum")
	if !isEnum {
		for _, c := range s.constants {
			if s.c == "macro" {
				out.line("#define %s %d", c.name, c.value)
			} else if !c.private() {
				out.line("#define %s ((%s)%#x)", c.name, s.c, c.value)
			}
		}
		return
	}
	var members []string
	for _, c := range s.constants {
		members = append(members, fmt.Sprintf("    %s = %d", c.name, c.value))
	}
	if name == "" {
		out.line("enum {\n%s\n};", strings.Join(members, ",\n"))
	} else {
		out.line("typedef enum%s {\n%s\n}%[1]s;", name, strings.Join(members, ",\n"))
	}
}

// core returns the functions that Go implements, in the order of their numbers.
func (t *tables) core() []function {
	var functions []function
	for _, f := range t.functions {
		if t.inCore[f.base] {
			functions = append(functions, f)
		}
	}
	return functions
}

func (t *tables) frontHeader() string {
	var out text
	out.line("/* %s */\n#pragma once\n\n#include <mpi.h>\n\n/* The core's functions, by number. */\nenum covey_function {", notice)
	for _, f := range t.core() {
		out.line("    COVEY_%s,", f.name)
	}
	out.line("};\n\n/* The functions that the front implements. */")
	for _, f := range t.functions {
		if t.inFront[f.name] {
			out.line("%s;", f.prototype("covey_"))
		}
	}
	return out.String()
}

func (t *tables) frontSource() string {
	var out text
	out.line("/* %s */\n#include \"front.h\"", notice)
	for _, f := range t.public() {
		if body := t.body(f); body != "" {
			out.line("\nCOVEY_EXPORT %s {\n    %s\n}", f.prototype("PMPI_"), body)
			out.line("COVEY_EXPORT %s __attribute__((weak, alias(%q)));", f.prototype("MPI_"), f.named("PMPI_"))
		}
	}
	return out.String()
}

// body returns the statements of a function's symbol, or "" if it has no implementation.
func (t *tables) body(f function) string {
	var names, words []string
	for _, p := range f.params {
		if p.c != "..." {
			names = append(names, p.name)
		}
	}
	for _, p := range f.frame {
		words = append(words, p.word(f.large))
	}
	switch {
	case f.converts:
		return fmt.Sprintf("return (%s)(intptr_t)%s;", f.result, names[0])
	case t.inFront[f.name]:
		return fmt.Sprintf("return covey_%s(%s);", f.name, strings.Join(names, ", "))
	case t.direct[f.name]:
		stores := "struct covey_direct call;"
		for i, word := range words {
			stores += fmt.Sprintf("\n    call.args[%d] = %s;", i, word)
		}
		return fmt.Sprintf("%s\n    return covey_call_direct(COVEY_%s, &call, %t);", stores, f.name, f.local())
	case t.inCore[f.base]:
		return fmt.Sprintf("covey_word frame[%d] = {%s};\n    return covey_call(COVEY_%s, frame);",
			max(len(words), 2), cmp.Or(strings.Join(words, ", "), "0"), f.name)
	}
	return ""
}

// word returns the expression for p in a frame. A parameter that only the twin has is otherwise
// zero, or an output that nobody reads.
func (p param) word(large bool) string {
	switch {
	case p.twinOnly && !large && p.shape == "*":
		return "COVEY_POINTER(&(MPI_Count){0})"
	case p.twinOnly && !large:
		return "0"
	case p.shape == "" && (p.check == "int" || p.check == "count" || p.check == "number"):
		return p.name
	}
	return "COVEY_POINTER(" + p.name + ")"
}
