package main

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// addressKind is gfortran's kind for MPI_Aint. Make runs the generator where the library will run.
const addressKind = strconv.IntSize / 8

var integerTypes = map[string]string{"MPI_Aint": fmt.Sprintf("integer(%d)", addressKind), "MPI_Count": "integer(8)", "MPI_Offset": "integer(8)"}

func numberType(cType string) string {
	if cType == "double" {
		return "real(8)"
	}
	if t, ok := integerTypes[cType]; ok {
		return t
	}
	return "integer(4)"
}

// parameter writes a line that is the same in fixed and in free form.
func parameter(out *text, fortranType, name string, value any) {
	out.line("      %s, parameter :: %s = %v", fortranType, name, value)
}

// integers returns the constants that are no handles.
func (f *fortran) integers() string {
	var out text
	out.line("! %s", notice)
	parameter(&out, "integer", "MPI_ADDRESS_KIND", addressKind)
	for _, s := range f.sections {
		for _, c := range s.constants {
			switch {
			case strings.HasPrefix(c.name, "MPI_T_"):
			case c.name == "MPI_F_STATUS_SIZE":
				parameter(&out, "integer", "MPI_STATUS_SIZE", c.value)
			case strings.HasPrefix(c.name, "MPI_F_"):
				parameter(&out, "integer", "MPI_"+strings.TrimPrefix(c.name, "MPI_F_"), c.value+1)
			case strings.HasPrefix(c.name, "MPI_MAX_"): // C's count the final null
				parameter(&out, "integer", c.name, c.value-1)
			case s.c == "MPI_Offset":
				parameter(&out, numberType(s.c), c.name, c.value)
			case s.c == "enum" || s.c == "macro":
				parameter(&out, "integer", c.name, c.value)
			}
		}
	}
	return out.String()
}

func (f *fortran) handleValues(f08 bool) string {
	var out text
	for _, s := range f.sections {
		for _, c := range s.constants {
			if handleWord(s.c) == "" || c.private() {
				continue
			}
			if f08 {
				parameter(&out, "type("+s.c+")", c.name, fmt.Sprintf("%s(%d)", s.c, c.value))
			} else {
				parameter(&out, "integer", c.name, c.value)
			}
		}
	}
	return out.String()
}

// statusFields returns the components of type(MPI_Status).
func (f *fortran) statusFields() string {
	before, _ := f.standard("MPI_F_SOURCE")
	size, _ := f.standard("MPI_F_STATUS_SIZE")
	var out text
	if before > 0 {
		out.line("integer(c_int), private :: leading(%d)", before)
	}
	out.line("integer(c_int) :: MPI_SOURCE, MPI_TAG, MPI_ERROR")
	if after := size - before - 3; after > 0 {
		out.line("integer(c_int), private :: internal(%d)", after)
	}
	return out.String()
}

// sizeofInterface returns mpif.h's MPI_SIZEOF. The header must stay Fortran 95, so each type and rank
// has a procedure. A flag such as -freal-4-real-8 makes two types the same. The kind of the second
// argument then changes for the one that was promoted, which keeps the interface unambiguous.
func sizeofInterface() string {
	var out text
	out.line("      interface MPI_SIZEOF")
	for _, t := range [][3]string{
		{"character", "character", "4"}, {"logical", "logical(4)", "4"},
		{"int8", "integer(1)", "4"}, {"int16", "integer(2)", "4"}, {"int32", "integer(4)", "4"}, {"int64", "integer(8)", "4"},
		{"real32", "real(4)", "kind(0.0_4)"}, {"real64", "real(8)", "kind(0.0_8) / 2"},
		{"complex32", "complex(4)", "kind(0.0_4)"}, {"complex64", "complex(8)", "kind(0.0_8) / 2"},
	} {
		for rank := range 8 {
			name, bounds := "scalar", ""
			if rank > 0 {
				name, bounds = fmt.Sprint("r", rank), "("+strings.Repeat("1,", rank-1)+"*)"
			}
			out.line("      subroutine MPI_SIZEOF_%s_%s(x, size, ierror)", t[0], name)
			out.line("      %s x%s\n      integer(%s) size, ierror\n      end subroutine", t[1], bounds, t[2])
		}
	}
	out.line("      end interface")
	return out.String()
}

// externalFunctions declares, for mpif.h, the procedures that have a result.
func (f *fortran) externalFunctions() string {
	var out text
	for _, p := range f.procedures {
		if p.result != "int" {
			out.line("      %s, external :: MPI_%s, PMPI_%[2]s", numberType(p.result), p.name)
		}
	}
	return out.String()
}

var comparisons = [][2]string{{"same", "=="}, {"different", "/="}}

func handleTypes() string {
	var out text
	for _, h := range handles {
		out.line("type, bind(c) :: MPI_%s\n  integer(c_int) :: MPI_VAL\nend type", h.c)
		for _, c := range comparisons {
			out.line("interface operator(%s)\n  module procedure %s_%s\nend interface\nprivate :: %[2]s_%[3]s", c[1], c[0], h.kind)
		}
	}
	return out.String()
}

func handleComparisons() string {
	var out text
	for _, h := range handles {
		for _, c := range comparisons {
			out.line("elemental logical function %s_%s(a, b)\n  type(MPI_%s), intent(in) :: a, b", c[0], h.kind, h.c)
			out.line("  %s_%s = a%%MPI_VAL %s b%%MPI_VAL\nend function", c[0], h.kind, c[1])
		}
	}
	return out.String()
}

// dialect is one way of declaring a procedure.
type dialect int

const (
	integerHandles dialect = iota // the mpi module
	cPointers                     // the same, with TYPE(C_PTR) for an address
	f08
	f08Callback // a program's procedure must match, so it has no INTENT, as in the standard
)

// typeAndBounds returns what goes before and after the name in a declaration.
func (d dummy) typeAndBounds(in dialect) (fortranType, bounds string) {
	if strings.HasSuffix(d.shape, "[]") {
		bounds = "(*)"
	}
	switch modern := in >= f08; {
	case d.isBuffer() && modern: // as a target it may change in a later call, and the optimizer knows
		return "type(*), target, asynchronous", "(..)"
	case d.isBuffer(), d.role == "detached" && !modern:
		return "type(*), target", "(*)"
	case d.role == "c_address":
		return "type(c_ptr), value", ""
	case d.role == "baseptr" && in == integerHandles:
		return numberType("MPI_Aint"), ""
	case d.role == "baseptr", d.role == "detached":
		return "type(c_ptr)", ""
	case d.role == "procedure" && modern:
		return "procedure(" + strings.TrimSuffix(d.c, " *") + ")", ""
	case d.role == "procedure":
		return "external", ""
	case d.role == "status" && modern:
		return "type(MPI_Status)", ""
	case d.role == "statuses" && modern:
		return "type(MPI_Status)", "(*)"
	case handleWord(d.c) != "" && modern:
		return "type(" + d.c + ")", bounds
	case d.role == "logical":
		return "logical", bounds
	case slices.Contains([]string{"string", "word", "text", "room", "strings"}, d.role):
		return "character(*)", bounds
	case d.role == "columns":
		return "character(*)", "(count, *)"
	case d.role == "status":
		return "integer", "(MPI_STATUS_SIZE)"
	case d.role == "statuses":
		return "integer", "(MPI_STATUS_SIZE, *)"
	case d.role == "ranges":
		return "integer", "(3, *)"
	}
	return numberType(d.c), bounds
}

// intent is left out where it would stop a correct call or gain nothing. An output has none
// because a call that fails, or finds nothing, leaves it as it was.
func (d dummy) intent(in dialect) string {
	scalar := d.shape == "" && slices.Contains([]string{"number", "logical", "handle", "string", "word"}, d.role)
	switch {
	case in == f08Callback:
		return ""
	case d.retained:
		return ", target"
	case scalar, d.shape == "[]" && d.role != "weights", d.isBuffer() && in == f08 && strings.HasPrefix(d.c, "const") && d.role != "first":
		return ", intent(in)"
	case in == f08 && (d.shape == "*" || d.shape == "&"):
		return ", intent(inout)"
	}
	return ""
}

func bindC(specific string) string { return "bind(c, name='" + bindingLabel(specific) + "')" }

var bindCAttribute = regexp.MustCompile(`,? bind\(c, name='\w+'\)`)

// writeInterface writes the body of an interface.
func (p procedure) writeInterface(out *text, name string, in dialect) {
	var keywords, lines []string
	for _, d := range p.dummies {
		if d.role == "dropped" {
			continue
		}
		fortranType, bounds := d.typeAndBounds(in)
		if in < f08 && strings.HasPrefix(fortranType, "type(*)") {
			lines = append(lines, "!GCC$ attributes no_arg_check :: "+d.keyword)
		}
		keywords, lines = append(keywords, d.keyword), append(lines, fortranType+d.intent(in)+" :: "+d.keyword+bounds)
	}
	if p.reportsErrors() {
		attributes := map[dialect]string{f08: ", optional, intent(out)"}[in]
		keywords, lines = append(keywords, "ierror"), append(lines, "integer"+attributes+" :: ierror")
	}
	sort := "subroutine"
	if p.result != "int" && p.result != "void" {
		sort, lines = "function", append(lines, numberType(p.result)+" :: "+name)
	}
	binding := ""
	if in == f08 && p.needsAddress() {
		binding = " " + bindC(name)
	}
	out.line("%s %s(%s)%s\n  %s\nend %[1]s", sort, name, strings.Join(keywords, ", "), binding, strings.Join(append([]string{"import"}, lines...), "\n  "))
}

// interfaces returns those of the mpi module.
func (f *fortran) interfaces() string {
	var out text
	for _, p := range f.procedures {
		if p.large || p.standing != "" {
			continue
		}
		for _, name := range []string{p.named("MPI_"), p.named("PMPI_")} {
			switch {
			case p.has("baseptr"):
				out.line("interface %s", name)
				p.writeInterface(&out, name, integerHandles)
				p.writeInterface(&out, name+"_cptr", cPointers)
				out.line("end interface")
			case name[0] == 'P':
				out.line("procedure(%s) :: %s", name[1:], name)
			default:
				out.line("interface")
				p.writeInterface(&out, name, integerHandles)
				out.line("end interface")
			}
		}
	}
	return out.String()
}

// signature is what tells p from another procedure of the same generic name.
func (p procedure) signature() (types []string) {
	for _, d := range p.dummies {
		if fortranType, _ := d.typeAndBounds(f08); d.role != "procedure" {
			types = append(types, fortranType)
		}
	}
	return types
}

func (f *fortran) f08Interfaces() string {
	var out text
	out.line("abstract interface")
	for _, p := range f.callbacks {
		p.writeInterface(&out, "MPI_"+p.name, f08Callback)
	}
	out.line("end interface")
	for i, p := range f.procedures {
		generic, specific := strings.TrimSuffix(p.named("MPI_"), "_c"), p.named("MPI_")+"_f08"
		switch {
		case p.standing != "" || p.is("deprecated"):
			continue
		case p.large && p.has("procedure"):
			generic = "MPI_" + p.name
		case p.large && slices.Equal(p.signature(), f.procedures[i-1].signature()):
			continue
		case p.takesBuffer():
			specific += "ts"
		}
		out.line("interface %s", generic)
		p.writeInterface(&out, specific, f08)
		binding := ""
		if p.needsAddress() {
			binding = ", " + bindC("P"+specific)
		}
		out.line("end interface\nprocedure(%s)%s :: P%[1]s\ninterface P%[3]s\n  procedure P%[1]s\nend interface", specific, binding, generic)
	}
	return out.String()
}
