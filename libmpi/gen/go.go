package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

const module = "github.com/covey-mpi/covey"

// goName turns Comm_rank or COMM_WORLD into CommRank or CommWorld.
func goName(name string) string {
	var out strings.Builder
	for word := range strings.SplitSeq(strings.ToLower(name), "_") {
		out.WriteString(strings.ToUpper(word[:1]) + word[1:])
	}
	return out.String()
}

// goConstants returns the start of a Go file, with the constants of the standard ABI.
func (t *tables) goConstants(pkg string) string {
	var out text
	out.line("// %s\n\npackage %s\n\n// The constants of the standard ABI.\nconst (", notice, pkg)
	for _, s := range t.sections[2:] { // the error classes are errs.Class
		for _, c := range s.constants {
			_, name, _ := strings.Cut(c.name, "_")
			out.line("abi%s = %#x", goName(name), c.value)
		}
	}
	return out.String() + ")\n"
}

func (t *tables) goTypeNames() string {
	var out text
	out.line("\n// typeNames has the last name of each predefined datatype.\nvar typeNames = map[handle]string{")
	types := t.sections[slices.IndexFunc(t.sections, func(s section) bool { return s.c == "MPI_Datatype" })].constants
	for i, c := range types {
		if i+1 == len(types) || types[i+1].value != c.value {
			out.line("%#x: %q,", c.value, c.name)
		}
	}
	out.line("}")
	return out.String()
}

func (t *tables) goBindings() string {
	var out text
	out.line("// %s\n\npackage capi\n\nimport (\n%q\n%q\n)", notice, module+"/internal/mpiio", module+"/libmpi/internal/mpit")
	out.line("\n// The functions that directQuery answers.\nconst (\n_ = iota")
	for _, f := range t.core() {
		if f.is("query") && !f.large {
			out.line("query%s", goName(f.base))
		}
	}
	out.line(")\n\nvar signatures = [...]signature{")
	for _, f := range t.core() {
		out.line("%s,", f.signature())
	}
	out.line("}\n\nvar directCalls = [...]func(*direct) bool{")
	for number, f := range t.core() {
		if t.direct[f.name] {
			out.line("%d: (*direct).direct%s,", number, goName(f.base))
		}
	}
	out.line("}\n\nfunc (c *call) dispatch() error {\nswitch c.function {")
	for number, f := range t.core() {
		out.line("case %d: // %s\nreturn c.check%s()", number, f.name, goName(f.base))
	}
	out.line("}\nreturn errMismatch\n}")
	for _, f := range t.core() {
		if f.is("tool") {
			f.writeToolCheck(&out)
		} else if !f.large {
			f.writeCheck(&out)
		}
	}
	return out.String()
}

// signature returns the literal of f's capi.signature.
func (f function) signature() string {
	var names []string
	for _, p := range f.frame {
		names = append(names, p.name)
	}
	fields := []string{fmt.Sprintf("name: %q, params: %q", f.named("MPI_"), strings.Join(names, " "))}
	add := func(wanted bool, field string) {
		if wanted {
			fields = append(fields, field)
		}
	}
	add(f.large, "large: true")
	add(f.communicates(), "communicates: true")
	add(f.is("agreed"), "agreed: true")
	add(f.is("file_errors"), "fileErrors: true")
	add(f.is("anytime"), "anytime: true")
	add(f.is("query"), "query: query"+goName(f.base))
	add(f.settings["of"] != "", "object: tag"+f.settings["of"])
	add(f.manner() != "", "manner: "+f.manner())
	send, recv := f.bufferParams("send"), f.bufferParams("recv")
	add(send+recv != "", fmt.Sprintf("send: %s, recv: %s", cmp.Or(send, recv), cmp.Or(recv, send)))
	op := slices.IndexFunc(f.frame, func(p param) bool { return p.check == "op" })
	add(op > 0, fmt.Sprintf("op: %d", op))
	return "{" + strings.Join(fields, ", ") + "}"
}

// manner returns the mpiio.Manner of a function that reads or writes a file, or "".
func (f function) manner() string {
	names := map[string]string{"reads": "Reading", "writes": "Writing", "at_offset": "AtOffset", "at_shared": "AtShared", "by_all": "ByAll"}
	var bits []string
	for _, attribute := range f.attributes {
		if names[attribute] != "" {
			bits = append(bits, "mpiio."+names[attribute])
		}
	}
	return strings.Join(bits, " | ")
}

// bufferParams returns the literal of the capi.bufferParams for f's buffer of a role, or "".
func (f function) bufferParams(role string) string {
	address := slices.IndexFunc(f.frame, func(p param) bool { return p.role == role })
	if address < 0 {
		return ""
	}
	datatype := address + slices.IndexFunc(f.frame[address:], func(p param) bool { return p.c == "MPI_Datatype" })
	if f.frame[datatype].shape == "[]" {
		return fmt.Sprintf("bufferParams{address: %d, datatypes: %d}", address, datatype)
	}
	return fmt.Sprintf("bufferParams{address: %d, datatype: %d}", address, datatype)
}

// communicates reports whether f may involve another rank, so that a program can wait by calling it in a loop.
func (f function) communicates() bool {
	return f.blocking != "" || f.name == "Comm_agree" || slices.ContainsFunc(f.frame, func(p param) bool {
		return slices.Contains([]string{"MPI_Request", "MPI_Message", "MPI_Win", "MPI_File"}, p.c) || p.isTag
	})
}

// writeCheck writes the method that checks a function's arguments and calls its implementation.
// It serves the twin too, since the front widens every count.
func (f function) writeCheck(out *text) {
	var args, statements []string
	for i := 0; i < len(f.frame); i++ {
		p, arg := f.frame[i], fmt.Sprintf("a%d", i)
		if f.is("at_offset") && p.c == "MPI_Offset" {
			continue // capi.call.fileCall reads it
		}
		args = append(args, arg)
		statement := arg + " := " + p.conversion(i)
		if suffix := f.peersOf(i); suffix != "" {
			statement = fmt.Sprintf("%s := c.%s%s(%d)", arg, p.check, suffix, i)
		}
		// The communicator comes first, since its handler hears of the other arguments.
		if (p.check == "comm" || p.check == "win") && p.shape == "" {
			statements = slices.Insert(statements, 0, statement)
		} else {
			statements = append(statements, statement)
		}
		if p.check == "area" || strings.HasSuffix(p.check, "Buffer") {
			i += 2
		} else if p.check == "areas" || p.check == "target" {
			i += 3
		}
	}
	if f.is("running") {
		statements = append(statements, "c.needRunning()")
	}
	out.line("\nfunc (c *call) check%s() error {", goName(f.base))
	if len(statements) > 0 {
		out.line("%s\nif c.err != nil {\nreturn c.err\n}", strings.Join(statements, "\n"))
	}
	if f.blocking != "" {
		args = f.withForm(args)
	}
	out.line("return c.%s(%s)\n}", f.method(), strings.Join(args, ", "))
}

// method returns the name of the method that implements f, of capi.call or of mpit.Functions.
func (f function) method() string {
	switch {
	case f.settings["by"] != "":
		return f.settings["by"]
	case f.is("tool"):
		return goName(strings.TrimPrefix(f.base, "T_"))
	case f.blocking != "":
		return "coll" + goName(f.blocking)
	case f.manner() == "":
		return "mpi" + goName(f.base)
	case f.is("outlasts"):
		return "fileBegin"
	case f.bufferParams("send")+f.bufferParams("recv") == "":
		return "fileEnd"
	case f.frame[len(f.frame)-1].c == "MPI_Request":
		return "fileStart"
	}
	return "fileDo"
}

// peersOf returns how the name of a buffer's check ends, if the rank that it is for follows its datatype.
func (f function) peersOf(i int) string {
	switch {
	case i+3 >= len(f.frame) || !slices.Contains([]string{"dest", "source", "target_rank"}, f.frame[i+3].name):
		return ""
	case strings.HasSuffix(f.base, "_replace"):
		return "Between"
	}
	return map[string]string{"sendBuffer": "To", "recvBuffer": "From"}[f.frame[i].check]
}

// withForm gathers the arguments that only one form of a collective has.
func (f function) withForm(args []string) []string {
	switch last := len(args) - 1; f.base {
	case f.blocking:
		return append(args, "form{}")
	case f.blocking + "_init":
		return append(args[:last-1], fmt.Sprintf("persistent(%s, %s)", args[last-1], args[last]))
	default:
		return append(args[:last], fmt.Sprintf("nonblocking(%s)", args[last]))
	}
}

// widths names the size of each C type that a count or a displacement can have.
var widths = map[string]string{"int": "cInt", "MPI_Aint": "cAint", "MPI_Count": "cCount"}

func (p param) conversion(index int) string {
	switch {
	case p.shape == "":
		return fmt.Sprintf("c.%s(%d)", cmp.Or(p.strict, p.check), index)
	case strings.HasSuffix(p.shape, "[]") && p.large != "":
		return fmt.Sprintf("c.numbers(%d, %s, %s)", index, widths[p.c], widths[p.large])
	case strings.HasSuffix(p.shape, "[]"):
		return fmt.Sprintf("array[%s](%d)", p.element, index)
	case p.large != "":
		return fmt.Sprintf("c.sized(%d, %s, %s)", index, widths[p.c], widths[p.large])
	}
	return fmt.Sprintf("(*%s)(c.output(%d))", p.element, index)
}

// local reports whether a direct call of f may run on any thread. One that copies or combines the program's
// data may not, since it uses assembly.
func (f function) local() bool {
	return !f.communicates() && !slices.ContainsFunc(f.frame, func(p param) bool { return p.role != "" })
}
