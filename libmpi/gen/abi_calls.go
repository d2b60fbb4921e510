package main

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// calls returns the ABI's functions. One that abi/*.c defines is given to it as translated_Name.
func (a *abi) calls(byHand map[string]bool) string {
	var out text
	out.line("/* %s */", notice)
	for _, f := range a.public() {
		target := f.name
		f = a.asCalled(f)
		if f.large {
			target = f.base + "_c"
		}
		result, params := foreignTypes(f)
		switch {
		case a.body(f) == "":
			out.line("\nLACKING(MPI_%s)", f.name)
		case byHand[f.name]:
			out.line("\nstatic inline %s translated_%s(%s) {\n%s}", result, f.name, params, a.translate(f, target))
		case f.is("mpix"):
			out.line("\nFOREIGN_AS(\"MPIX_\", %s, %s, %s) {\n%s}", result, f.name, params, a.translate(f, target))
		default:
			out.line("\nFOREIGN(%s, %s, %s) {\n%s}", result, f.name, params, a.translate(f, target))
		}
		if f.name == f.blocking+"_init" {
			out.line("EXTENSION(%s)", f.name) // its name before MPI 4
		}
	}
	for _, name := range a.lacks {
		out.line("LACKING(%s)", name)
	}
	return out.String()
}

var ownType = regexp.MustCompile(`MPI_(Comm|Datatype|Errhandler|File|Group|Info|Message|Op|Request|Session|Win|Status)\b`)

func foreignTypes(f function) (result, params string) {
	_, params, _ = strings.Cut(strings.TrimSuffix(f.prototype(""), ")"), "(")
	return ownType.ReplaceAllString(f.result, "foreign_$1"), ownType.ReplaceAllString(params, "foreign_$1")
}

// translation is the body of one function. The copy of a parameter has its name and an underscore.
type translation struct {
	function
	before, after text
	args          []string
}

func (a *abi) translate(f function, target string) string {
	if kind, ok := strings.CutPrefix(f.result, "MPI_"); f.converts && ok && kind != "Fint" {
		return fmt.Sprintf("    return out_%s(from_integer_%[1]s(%s));\n", kind, f.params[0].name)
	} else if f.converts {
		return fmt.Sprintf("    return to_integer(in_%s(%s));\n", domainOf(f.params[0]), f.params[0].name)
	}
	t := &translation{function: f}
	for _, p := range f.params {
		if p.c != "..." {
			t.args = append(t.args, t.argument(a, p))
		}
	}
	f.name = target
	call := fmt.Sprintf("%s(%s)", f.named("PMPI_"), strings.Join(t.args, ", "))
	if f.result != "int" {
		return "    return " + call + ";\n"
	}
	return fmt.Sprintf("%s    int code = %s;\n%s    return out_error(code);\n", &t.before, call, &t.after)
}

// argument returns what the standard function gets for p.
func (t *translation) argument(a *abi, p param) string {
	d := domainOf(p)
	switch callback := strings.TrimSuffix(strings.TrimSuffix(p.c, " *"), "_c"); {
	case strings.HasSuffix(callback, "_function"):
		return fmt.Sprintf("(%s)covey_adapt((uintptr_t)%s, adapt_%s)", p.c, p.name, strings.TrimPrefix(callback, "MPI_"))
	case strings.HasSuffix(p.c, "MPI_Status *"):
		return t.status(p)
	case p.check == "text" && p.length != "":
		return t.string(a, p)
	case d == "":
		return p.name
	case p.returnsBuffer:
		t.after.line("    if (!code) *(intptr_t *)%s = out_buffer(*(intptr_t *)%[1]s);", p.name)
		return p.name
	case p.shape == "" || d == "weight":
		return fmt.Sprintf("(%s)in_%s((intptr_t)%s)", strings.TrimSuffix(p.declaration(), p.name), d, p.name)
	case strings.HasSuffix(p.shape, "[]"):
		return t.array(p, d)
	}
	was := "UNSET"
	if p.shape == "&" {
		was = fmt.Sprintf("valid(%s) ? in_%s(*%[1]s) : UNSET", p.name, d)
	}
	t.before.line("    %s %s_was = (%[1]s)(%[3]s), %[2]s_ = %[2]s_was;", p.c, p.name, was)
	t.after.line("    if (%s_ != %[1]s_was) *%[1]s = out_%s((intptr_t)%[1]s_);", p.name, d)
	return "INSTEAD(" + p.name + ")"
}

func (t *translation) status(p param) string {
	switch {
	case p.check == "statuses":
		t.before.line("    ARRAY(MPI_Status, %s, %s);\n    EACH(%[1]s) %[1]s_[i] = unset_status;", p.name, t.length(p))
		t.after.line("    EACH(%s) out_status(&%[1]s[i], &%[1]s_[i]);", p.name)
		return fmt.Sprintf("ignored(%s) ? NULL : %[1]s_", p.name)
	case strings.HasPrefix(p.c, "const"):
		t.before.line("    MPI_Status %s_ = valid(%[1]s) ? in_status(%[1]s) : unset_status;", p.name)
		if p.readsError {
			t.before.line("    if (valid(%s)) %[1]s_.MPI_ERROR = in_error(%[1]s->MPI_ERROR);", p.name)
		}
	default:
		t.before.line("    MPI_Status %s_ = unset_status;", p.name)
		t.after.line("    if (valid(%s)) out_status(%[1]s, &%[1]s_);", p.name)
	}
	return fmt.Sprintf("ignored(%s) ? NULL : INSTEAD(%[1]s)", p.name)
}

// string cuts a string to the size that this ABI's programs give it. A parameter after the string
// receives its length.
func (t *translation) string(a *abi, p param) string {
	length := ""
	if last := t.params[len(t.params)-1]; last != p {
		length = "*" + last.name + " = "
	}
	t.before.line("    char %s_[%s];", p.name, p.length)
	t.after.line("    if (!code) %sout_string(%s, %[2]s_, %d);", length, p.name, a.values[p.length])
	return fmt.Sprintf("valid(%s) ? %[1]s_ : %[1]s", p.name)
}

// length returns the C expression for the number of elements in an array.
func (t *translation) length(array param) string {
	if slices.ContainsFunc(t.params, func(p param) bool { return p.name == array.length && p.shape == "&" }) {
		return fmt.Sprintf("valid(%s) ? *%[1]s : 0", array.length)
	}
	return cmp.Or(computedLengths[array.length].abi, array.length)
}

func (t *translation) array(p param, d string) string {
	t.before.line("    ARRAY(%s, %s, %s);", p.c, p.name, t.length(p))
	value, changed := fmt.Sprintf("in_%s(%s[i])", d, p.name), "== MPI_REQUEST_NULL"
	if p.shape == "*[]" && d != "Request" { // a request is an input too, and can only become null
		value, changed = "UNSET", "!= ("+p.c+")UNSET"
	}
	t.before.line("    EACH(%s) %[1]s_[i] = (%s)%s;", p.name, p.c, value)
	if p.shape == "*[]" {
		t.after.line("    EACH(%s) if (%[1]s_[i] %s) %[1]s[i] = out_%[3]s((intptr_t)%[1]s_[i]);", p.name, changed, d)
	}
	return p.name + "_"
}
