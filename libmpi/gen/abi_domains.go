package main

import (
	"cmp"
	"regexp"
	"slices"
)

// domain is a set of constants whose values differ between ABIs. Each is also a kind of
// parameter, an int unless kinds.go says otherwise.
type domain struct {
	name      string
	constants string // a pattern for their names, without MPI_
}

var domains = []domain{
	{"rank", `ANY_SOURCE|PROC_NULL|ROOT`},
	{"tag", `ANY_TAG`},
	{"buffer", `IN_PLACE|BUFFER_AUTOMATIC`},
	{"weight", `UNWEIGHTED|WEIGHTS_EMPTY`},
	{"class", `SUCCESS|(T_)?ERR_.*`},
	{"error", ``},
	{"thread", `THREAD_.*`},
	{"order", `ORDER_.*`},
	{"distribution", `DISTRIBUTE_(NONE|BLOCK|CYCLIC)`},
	{"darg", ``},
	{"combiner", `COMBINER_.*`},
	{"typeclass", `TYPECLASS_.*`},
	{"comparison", `IDENT|CONGRUENT|SIMILAR|UNEQUAL`},
	{"topology", `CART|GRAPH|DIST_GRAPH`},
	{"split_type", `COMM_TYPE_.*`},
	{"keyval", `KEYVAL_INVALID|TAG_UB|IO|HOST|WTIME_IS_GLOBAL|APPNUM|LASTUSEDCODE|UNIVERSE_SIZE|FT|WIN_(BASE|DISP_UNIT|SIZE|CREATE_FLAVOR|MODEL)`},
	{"lock", `LOCK_.*`},
	{"flavor", `WIN_FLAVOR_.*`},
	{"model", `WIN_UNIFIED|WIN_SEPARATE`},
	{"assertion", `MODE_NO.*`},
	{"amode", `MODE_[^N].*`},
	{"whence", `SEEK_.*`},
	{"displacement", `DISPLACEMENT_CURRENT`},
	{"verbosity", `T_VERBOSITY_.*`},
	{"bind", `T_BIND_.*`},
	{"scope", `T_SCOPE_.*`},
	{"var_class", `T_PVAR_CLASS_.*`},
	{"pvar", `T_PVAR_ALL_HANDLES`},
	{"safety", `T_CB_.*`},
	{"ordering", `T_SOURCE_.*`},
}

// domainOf returns the name of the functions that convert a parameter, after in_ and out_, or "".
func domainOf(p param) string { return cmp.Or(handleWord(p.c), p.domain) }

type pair struct{ from, to int64 }

func reversed(pairs []pair) (list []pair) {
	for _, p := range pairs {
		list = append(list, pair{p.to, p.from})
	}
	return list
}

// permutation adds pairs until no two values go to the same one, when all others stay as they are.
// A value that means nothing in one ABI then means nothing in the other.
func permutation(pairs []pair) []pair {
	only := func(pairs []pair) (values []int64) {
		for _, p := range pairs {
			if !slices.ContainsFunc(pairs, func(q pair) bool { return q.to == p.from }) {
				values = append(values, p.from)
			}
		}
		return values
	}
	vacant := only(pairs)
	for i, taken := range only(reversed(pairs)) {
		pairs = append(pairs, pair{taken, vacant[i]})
	}
	return pairs
}

// write writes the domain's two functions, unless it has no constants: those are in foreign.h.
func (d domain) write(out *text, a *abi) {
	if d.constants == "" {
		return
	}
	var pairs []pair
	member := regexp.MustCompile("^MPIX?_(" + d.constants + ")$")
	for _, s := range a.sections {
		for _, c := range s.constants {
			if value, ok := a.values[c.name]; ok && c.name != "MPI_ERR_LASTCODE" && member.MatchString(c.name) {
				pairs = append(pairs, pair{value, c.value})
			}
		}
	}
	write, otherwise := writeSwitch, "x"
	switch d.name {
	case "assertion", "amode":
		write = writeBits
	case "class":
		otherwise = "-1"
	default:
		pairs = permutation(pairs)
	}
	write(out, "in_"+d.name, pairs, otherwise)
	write(out, "out_"+d.name, reversed(pairs), otherwise)
}

// writeSwitch keeps a long switch out of its callers.
func writeSwitch(out *text, name string, pairs []pair, otherwise string) {
	how := "inline"
	if len(pairs) > 8 {
		how = "__attribute__((noinline, unused))"
	}
	out.line("\nstatic %s intptr_t %s(intptr_t x) {\n    switch (x) {", how, name)
	for _, p := range pairs {
		if p.from != p.to || otherwise != "x" {
			out.line("    case %d: return %d;", p.from, p.to)
		}
	}
	out.line("    }\n    return %s;\n}", otherwise)
}

// writeBits turns a bit that means nothing into one that means nothing in any ABI.
func writeBits(out *text, name string, pairs []pair, _ string) {
	out.line("\nstatic inline intptr_t %s(intptr_t x) {\n    return", name)
	known := int64(0)
	for _, p := range pairs {
		out.line("        (x & %d ? %d : 0) |", p.from, p.to)
		known |= p.from
	}
	out.line("        (x & ~%d ? 1 << 30 : 0);\n}", known)
}
