package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// crossing is how one argument gets from Fortran to C and back. In its C fragments, $ stands for
// the parameter's name.
type crossing struct {
	c                       string // the type that Fortran's argument points to
	before, argument, after string
}

func (p procedure) crossing(d dummy, f08 bool) crossing {
	switch d.role {
	case "dropped":
		return crossing{argument: "0"}
	case "handle":
		word := handleWord(d.c)
		return d.converted("F2C("+word+", %s)", "C2F("+word+", %s)", "MPI_"+strings.ToUpper(word)+"_NULL")
	case "narrow":
		return d.converted("%s", "(MPI_Fint)%s", "0")
	case "index":
		if d.shape == "*" {
			return crossing{"MPI_Fint", "*$ = MPI_UNDEFINED;", "$", "count_from_one(1, $);"}
		}
		return crossing{"MPI_Fint", "*outcount = MPI_UNDEFINED;", "$", "count_from_one(*outcount, $);"}
	case "status", "statuses":
		return crossing{c: "MPI_Fint", argument: "c_status($)"}
	case "weights", "errcodes":
		return crossing{c: "MPI_Fint", argument: "c_" + d.role + "($)"}
	case "choice", "whole", "first", "kept":
		return crossing{c: "void", argument: "c_buffer($)"}
	case "attached":
		return crossing{c: "void", argument: "F_IS(BUFFER_AUTOMATIC, $) ? MPI_BUFFER_AUTOMATIC : $"}
	case "detached":
		if f08 {
			return crossing{"void *", "", "$", "if (*$ == MPI_BUFFER_AUTOMATIC) *$ = F_BUFFER_AUTOMATIC;"}
		}
		return crossing{"void *", "(void)$;", "&(void *){0}", ""}
	case "baseptr", "ranges", "root_infos":
		return crossing{c: "void", argument: "$"}
	case "string", "word":
		return crossing{c: "char", before: "OWNED char *$_c = c_" + d.role + "((struct text){$, $_length});", argument: "$_c"}
	case "text":
		return crossing{"char", "char $_c[LONGEST_TEXT];", "$_c", "if (code == MPI_SUCCESS) set_text((struct text){$, $_length}, $_c);"}
	case "room", "strings", "columns":
		return crossing{c: "char", argument: "(struct text){$, $_length}"}
	case "procedure":
		if p.helped {
			return crossing{c: "procedure", argument: "$"}
		}
		return crossing{c: "procedure", argument: fmt.Sprintf("(%s)adapt($, FOR_%s)", d.c, strings.Split(d.c, "_")[1])}
	}
	if d.shape == "" {
		return crossing{c: d.c, argument: "*$"}
	}
	return crossing{c: d.c, argument: "$"}
}

// converted is the crossing of INTEGERs that C holds in another type. The conversions are formats.
func (d dummy) converted(toC, toFortran, null string) crossing {
	x := crossing{c: "MPI_Fint", argument: "&$_c", after: "*$ = " + fmt.Sprintf(toFortran, "$_c") + ";"}
	room := fmt.Sprintf("int $_count = %s;\n    ROOM(%s, $_c, $_count);\n    ", cmp.Or(computedLengths[d.length].fortran, "(int)*"+d.length), d.c)
	const each = "for (int i = 0; i < $_count; i++) "
	fill, drain := room+each+"$_c[i] = ", "$[i] = "+fmt.Sprintf(toFortran, "$_c[i]")+";"
	switch {
	case d.shape == "":
		return crossing{c: x.c, argument: fmt.Sprintf(toC, "*$")}
	case d.shape == "*":
		x.before = d.c + " $_c = " + null + ";"
	case d.shape == "&":
		x.before = d.c + " $_c = " + fmt.Sprintf(toC, "*$") + ", $_was = $_c;"
		x.after = "if ($_c != $_was) " + x.after // another thread may be using it, as with MPI_Cancel
	case d.shape == "[]":
		return crossing{x.c, fill + fmt.Sprintf(toC, "$[i]") + ";", "$_c", ""}
	case d.c == "MPI_Request":
		return crossing{x.c, fill + fmt.Sprintf(toC, "$[i]") + ";", "$_c", each + drain}
	default:
		return crossing{x.c, fill + null + ";", "$_c", each + "if ($_c[i] != " + null + ") " + drain}
	}
	return x
}

// cParameters returns the declarations and the names of what gfortran passes. The lengths of
// strings come last.
func (p procedure) cParameters(buffer string) (declarations, names []string) {
	add := func(cType, name string) {
		declarations, names = append(declarations, declare(cType, name)), append(names, name)
	}
	var lengths []string
	for _, d := range p.dummies {
		switch c := p.crossing(d, false).c; {
		case d.isBuffer():
			add(buffer+" *", d.name)
		case c == "char":
			lengths = append(lengths, d.name+"_length")
			fallthrough
		case c != "":
			add(declare(c, "*"), d.name)
		}
	}
	if p.reportsErrors() {
		add("MPI_Fint *", "ierror")
	}
	for _, name := range lengths {
		add("size_t", name)
	}
	return declarations, names
}

// symbol returns the linker's name for a form of p, without the p of its profiling name.
func (p procedure) symbol(suffix string) string {
	return strings.ToLower(p.named("mpi_")) + suffix + "_"
}

// variant is one of the two definitions of each procedure. mpi_send_ calls C's MPI_Send, so that a
// profiler in C sees Fortran's calls, and pmpi_send_ calls PMPI_Send.
type variant struct {
	own      string // what precedes a symbol in the name of the definition, which no profiler can replace
	exported string // the same in the name that programs use
	callee   string
}

var variants = []variant{{"own_", "", "MPI_"}, {"own_p", "p", "PMPI_"}}

// alias exports a definition as the form of p with another suffix.
func (v variant) alias(out *text, p procedure, suffix, defined string) {
	out.line("ALIAS(%s%s, %s%s);", v.exported, p.symbol(suffix), v.own, p.symbol(defined))
}

func (p procedure) cPrototype(v variant, suffix, buffer string) string {
	declarations, _ := p.cParameters(buffer)
	result := p.result
	if result == "int" {
		result = "void"
	}
	return fmt.Sprintf("%s %s%s(%s)", result, v.own, p.symbol(suffix), cmp.Or(strings.Join(declarations, ", "), "void"))
}

// writeWrapper defines the form of p that takes buffers by address.
func (p procedure) writeWrapper(out *text, v variant, suffix string) {
	var before, arguments, after []string
	for _, d := range p.dummies {
		x, name := p.crossing(d, suffix != ""), strings.NewReplacer("$", d.name).Replace
		before, arguments, after = append(before, name(x.before)), append(arguments, name(x.argument)), append(after, name(x.after))
	}
	callee := p.named(v.callee)
	switch {
	case p.helped:
		callee, arguments = "fortran_"+p.name, slices.Insert(arguments, 0, callee)
	case p.has("procedure"): // a profiler could not call what adapt returns
		callee = "PMPI_" + p.name
	}
	call := fmt.Sprintf("%s(%s);", callee, strings.Join(arguments, ", "))
	switch {
	case p.reportsErrors():
		call, after = "int code = "+call, append(after, "if (ierror) *ierror = code;")
	case p.result != "int":
		call = "return " + call
	}
	out.line("\n%s {", p.cPrototype(v, suffix, "void"))
	for _, statement := range slices.Concat(before, []string{call}, after) {
		if statement != "" {
			out.line("    %s", statement)
		}
	}
	out.line("}")
	v.alias(out, p, suffix, suffix)
}

// mpifSource returns the procedures of mpif.h and the mpi module. To the linker a handle of
// mpi_f08 is an INTEGER, so they also serve as that module's.
func (f *fortran) mpifSource() string {
	var out text
	out.line("/* %s */\n#include \"fortran.h\"", notice)
	for _, p := range f.procedures {
		for _, v := range variants {
			if !p.large {
				p.writeMpif(&out, v)
			}
		}
	}
	return out.String()
}

func (p procedure) writeMpif(out *text, v variant) {
	p.writeWrapper(out, v, "")
	if p.has("detached") {
		p.writeWrapper(out, v, "_f08")
	} else if p.standing == "" {
		v.alias(out, p, "_f08", "")
	}
	if p.has("baseptr") {
		v.alias(out, p, "_cptr", "")
	}
	if p.name == p.blocking+"_init" { // its names before MPI 4
		for _, suffix := range []string{"", "_f08"} {
			out.line("ALIAS(%smpix%s, %s%s);", v.exported, p.symbol(suffix)[len("mpi"):], v.own, p.symbol(""))
		}
	}
}

// byAddress returns the suffix of the definition that serves mpi_f08 with buffers by address.
func (p procedure) byAddress() string {
	if p.large || p.has("detached") {
		return "_f08"
	}
	return ""
}

// f08Source returns the procedures that only mpi_f08 has: those with large counts, and those that
// take buffers by descriptor.
func (f *fortran) f08Source() string {
	var out text
	out.line("/* %s */\n#include \"sections.h\"", notice)
	for _, p := range f.procedures {
		for _, v := range variants {
			if p.large {
				p.writeWrapper(&out, v, "_f08")
			}
			if p.takesBuffer() && p.standing == "" {
				p.writeSections(&out, v)
			}
		}
	}
	return out.String()
}

// writeSections defines the form of p that takes buffers by descriptor.
func (p procedure) writeSections(out *text, v variant) {
	_, names := p.cParameters("void")
	direct, words := slices.Clone(names), slices.Clone(names)
	var tests, buffers, fields []string
	for i, d := range p.dummies { // none is dropped, so they line up with names
		switch {
		case d.isBuffer():
			direct[i] += "->base"
			if d.role != "first" {
				tests = append(tests, "contiguous("+d.name+")")
			}
			buffers = append(buffers, fmt.Sprintf("{%d, %q, AS_%s, %t}", i, d.keyword, d.role, !strings.HasPrefix(d.c, "const")))
		case d.hasErrhandler():
			fields = append(fields, fmt.Sprintf(".on = FOR_%s, .object = %d", handleWord(d.c), i))
		case d.c == "MPI_Request":
			fields = append(fields, fmt.Sprintf(".request = %d", i))
		}
	}
	for i := len(p.dummies) + 1; i < len(words); i++ {
		words[i] = "(void *)" + words[i]
	}
	fields = append(fields, fmt.Sprintf(".ierror = %d, .large = %t, .outlasts = %t", len(p.dummies), p.large, p.is("outlasts")))

	out.line("\n%s;\n%s {", p.cPrototype(v, p.byAddress(), "void"), p.cPrototype(v, "_f08ts", "struct array"))
	target := v.own + p.symbol(p.byAddress())
	call := fmt.Sprintf("%s(%s);", target, strings.Join(direct, ", "))
	if len(tests) > 0 {
		out.line("    static const struct shape shape = {\"MPI_%s\", {%s}, %s};", p.base, strings.Join(buffers, ", "), strings.Join(fields, ", "))
		call = fmt.Sprintf("if (%s) %s\n    else call_with_sections(&shape, (procedure *)%s, %d, (void *[]){%s});",
			strings.Join(tests, " && "), call, target, len(words), strings.Join(words, ", "))
	}
	out.line("    %s\n}", call)
	v.alias(out, p, "_f08ts", "_f08ts")
}

// bindCSource returns the entries that libmpi/fortran/bind_c.h describes.
func (f *fortran) bindCSource() string {
	var out text
	out.line("/* %s */\n#include \"bind_c.h\"", notice)
	for _, p := range f.procedures {
		for _, v := range variants {
			if p.needsAddress() && p.standing == "" {
				p.writeBindC(&out, v)
			}
		}
	}
	return out.String()
}

// bindingLabel returns the symbol of a specific procedure's BIND(C) entry.
func bindingLabel(specific string) string { return "covey_" + strings.ToLower(specific) }

func (p procedure) writeBindC(out *text, v variant) {
	specific, target := v.callee+p.name+"_f08ts", v.exported+p.symbol("_f08ts")
	out.line("\n%s;\n%s;", p.cPrototype(v, p.byAddress(), "void"), p.cPrototype(v, "_f08ts", "struct array"))
	out.line("EXPORT __typeof__(%s%s) %s;", v.own, p.symbol("_f08ts"), target)
	declarations, arguments := p.cParameters("struct c_array")
	out.line("EXPORT void %s(%s) {", bindingLabel(specific), strings.Join(declarations, ", "))
	p.writeShortcut(out, v, target)
	reporter := "FOR_User, NULL"
	if i := slices.IndexFunc(p.dummies, dummy.hasErrhandler); i >= 0 {
		reporter = "FOR_" + handleWord(p.dummies[i].c) + ", " + p.dummies[i].name
	}
	for i, d := range p.dummies {
		if !d.isBuffer() {
			continue
		}
		datatype := "NULL"
		if next := slices.IndexFunc(p.dummies[i:], func(d dummy) bool { return d.c == "MPI_Datatype" }); next >= 0 {
			datatype = p.dummies[i+next].name
		}
		arguments[i] = "&" + d.name + "_converted.array"
		out.line("    union any_array %s_converted;", d.name)
		out.line("    if (!convert_array(%s, %s, AS_%s, %s))", arguments[i], d.name, d.role, datatype)
		out.line("        return refuse_polymorphic(\"MPI_%s\", %q, %s, ierror);", p.base, d.keyword, reporter)
	}
	out.line("    %s(%s);\n}", target, strings.Join(arguments, ", "))
}

// writeShortcut skips the conversion of descriptors where no buffer has gaps and no profiler has replaced target.
func (p procedure) writeShortcut(out *text, v variant, target string) {
	_, arguments := p.cParameters("void")
	tests := []string{target + " == " + v.own + p.symbol("_f08ts")}
	for i, d := range p.dummies {
		if d.isBuffer() {
			tests = append(tests, "packed("+d.name+")")
			arguments[i] += "->base"
		}
	}
	out.line("    if (%s) return %s(%s);", strings.Join(tests, " && "), v.own+p.symbol(p.byAddress()), strings.Join(arguments, ", "))
}
