package main

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// fortranRoles lists the kinds of parameter that only Fortran tells apart.
var fortranRoles = []string{
	"dropped",    // only C has it
	"logical",    // gfortran's are 0 and 1, as C's flags are
	"index",      // it counts from 1
	"weights",    // it may be MPI_UNWEIGHTED or MPI_WEIGHTS_EMPTY
	"errcodes",   // it may be MPI_ERRCODES_IGNORE
	"baseptr",    // it receives an address
	"detached",   // the same in mpi_f08, and otherwise unused
	"c_address",  // a C pointer by value
	"word",       // a string whose leading blanks mean nothing
	"room",       // a string that a helper fills
	"strings",    // an array of strings, for a helper
	"columns",    // the same with two dimensions
	"root_infos", // an array that only the root need have, for a helper

	// The rest are buffers of any type, which differ in what becomes of an array section.
	"choice",   // it is copied
	"whole",    // the count and the datatype after it cover it, so a derived datatype can
	"first",    // only its first element matters
	"kept",     // the library goes on using it, so it must be contiguous
	"attached", // the same, and it may be MPI_BUFFER_AUTOMATIC
}

// dummy is a parameter as Fortran has it.
type dummy struct {
	param
	keyword, role string
}

func (d dummy) isBuffer() bool {
	return slices.Contains(fortranRoles[slices.Index(fortranRoles, "choice"):], d.role)
}

// hasErrhandler reports whether d is the object that hears of the call's errors.
func (d dummy) hasErrhandler() bool {
	return d.shape == "" && slices.Contains([]string{"Comm", "Win", "File", "Session"}, handleWord(d.c))
}

// procedure is a function or a callback as Fortran has it.
type procedure struct {
	function
	dummies []dummy
	helped  bool // it calls fortran_Name, and not PMPI_Name
}

func (p procedure) has(role string) bool {
	return slices.ContainsFunc(p.dummies, func(d dummy) bool { return d.role == role })
}

func (p procedure) takesBuffer() bool { return slices.ContainsFunc(p.dummies, dummy.isBuffer) }

// needsAddress reports whether p has a buffer for which a compiler's temporary copy would not do.
// The other procedures stay without BIND(C), with which gfortran mishandles polymorphic buffers.
func (p procedure) needsAddress() bool {
	nonblocking := slices.ContainsFunc(p.dummies, func(d dummy) bool { return d.c == "MPI_Request" })
	return p.takesBuffer() && (nonblocking || p.is("outlasts") || p.has("first") || p.has("kept") || p.has("attached"))
}

// reportsErrors reports whether p has an ierror. A function with a variable number of arguments has none.
func (p procedure) reportsErrors() bool {
	return p.result == "int" && !slices.ContainsFunc(p.params, func(p param) bool { return p.c == "..." })
}

// amendment is one word of table/fortran.txt.
type amendment struct {
	functions                  *regexp.Regexp
	name, keyword, shape, kind string
}

var amendmentSyntax = regexp.MustCompile(`^(\w+)(?:=(\w+))?(?::(\*|&|)(\w+))?$`)

type fortran struct {
	*tables
	amendments            []amendment
	procedures, callbacks []procedure
}

func (f *fortran) readAmendments(line string) error {
	pattern, words, _ := strings.Cut(line, ": ")
	functions, err := regexp.Compile("^(?:" + pattern + ")$")
	if err != nil {
		return err
	}
	for word := range strings.FieldsSeq(words) {
		m := amendmentSyntax.FindStringSubmatch(word)
		if m == nil || m[4] != "" && f.kinds[m[4]].c == "" && !slices.Contains(fortranRoles, m[4]) {
			return fmt.Errorf("%q is not a keyword or a known kind", word)
		}
		f.amendments = append(f.amendments, amendment{functions, m[1], m[2], m[3], m[4]})
	}
	return nil
}

// roleOf returns what a parameter's C kind tells of its Fortran form.
func roleOf(p param) string {
	switch {
	case p.c == "...":
		return "omitted"
	case p.check == "sendBuffer" || p.check == "recvBuffer":
		return "whole"
	case strings.HasSuffix(p.c, "void *"):
		return "choice"
	case strings.Contains(p.c, "_function"):
		return "procedure"
	case strings.Contains(p.c, "MPI_Status") && p.check != "statuses":
		return "status"
	case slices.Contains([]string{"string", "text", "statuses", "ranges"}, p.check):
		return p.check
	case handleWord(p.c) != "":
		return "handle"
	}
	return "number"
}

// handleWord returns Comm for MPI_Comm, and "" for a type that is no handle.
func handleWord(cType string) string {
	for _, h := range handles {
		if cType == "MPI_"+h.c {
			return h.c
		}
	}
	return ""
}

func (f *fortran) amend(name string, p param) dummy {
	d := dummy{p, p.name, roleOf(p)}
	for _, a := range f.amendments {
		if a.name != p.name || !a.functions.MatchString(name) {
			continue
		}
		if a.keyword != "" {
			d.keyword = a.keyword
		}
		if a.shape != "" {
			d.shape, d.c = a.shape, "int"
		}
		if k, ok := f.kinds[a.kind]; ok {
			d.kind = k
			d.role = roleOf(d.param)
		} else if a.kind != "" {
			d.role = a.kind
		}
	}
	return d
}

func (f *fortran) adopt(c function) procedure {
	p := procedure{function: c}
	for _, each := range c.params {
		d := f.amend(c.base, each)
		if c.standing == "removed" && d.c == "MPI_Aint" {
			d.role = "narrow" // MPI-1 had no MPI_ADDRESS_KIND
		}
		if d.role != "omitted" {
			p.dummies = append(p.dummies, d)
		}
	}
	return p
}

func loadFortran(root string) (*fortran, error) {
	t, err := load(root)
	if err != nil {
		return nil, err
	}
	f := &fortran{tables: t}
	if err := eachLine(filepath.Join(root, "table", "fortran.txt"), f.readAmendments); err != nil {
		return nil, err
	}
	helpers, err := definedInC(root+"/fortran/fortran.h", `(?m)^int fortran_(\w+)\(`)
	for _, c := range t.public() {
		if t.body(c) != "" && !c.converts && c.standing != "extension" && !c.is("tool") {
			p := f.adopt(c)
			p.helped = helpers[c.name]
			f.procedures = append(f.procedures, p)
		}
	}
	for _, c := range t.callbacks {
		if !c.is("c_only") {
			f.callbacks = append(f.callbacks, f.adopt(c))
		}
	}
	return f, err
}

// generateFortran returns the generated parts of libmpi/fortran. They are bulky, so make asks for
// them and the repository does not hold them.
func generateFortran(root string) (map[string]string, error) {
	f, err := loadFortran(root)
	if err != nil {
		return nil, err
	}
	files := f.constantFiles()
	maps.Copy(files, map[string]string{
		"mpif.c": f.mpifSource(), "f08.c": f.f08Source(), "f08_bind_c.c": f.bindCSource(),
		"functions.inc": f.externalFunctions(), "sizeof.inc": sizeofInterface(), "types.inc": handleTypes(), "comparisons.inc": handleComparisons(),
		"interfaces.inc": f.interfaces(), "interfaces_f08.inc": f.f08Interfaces(),
		"interfaces_f08_plain.inc": bindCAttribute.ReplaceAllString(f.f08Interfaces(), ""),
	})
	return files, nil
}

// constantFiles returns the parts that differ between ABIs.
func (f *fortran) constantFiles() map[string]string {
	return map[string]string{
		"integers.inc": f.integers(), "handles.inc": f.handleValues(false), "handles_f08.inc": f.handleValues(true), "status.inc": f.statusFields(),
	}
}
