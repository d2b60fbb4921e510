package main

// This file writes the regular part of MPI-2's C++ bindings. abi/cxx/classes.h has the rest.

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// cxxClass is a line of an ABI's table that starts with "class". The one named MPI has the free functions.
type cxxClass struct {
	name    string
	methods []string
}

// cxxFunctions gives the C function of each method whose name does not lead to it.
var cxxFunctions = map[string]string{
	"Is_inter": "Comm_test_inter", "Get_topology": "Topo_test", "Is_cancelled": "Test_cancelled", "Is_commutative": "Op_commutative",
	"Get_dim": "Cartdim_get", "Get_cart_rank": "Cart_rank", "Get_dims": "Graphdims_get", "Get_topo": "Graph_get",
	"Merge": "Intercomm_merge", "Create_intercomm": "Intercomm_create", "Create_graph": "Graph_create",
	"Compute_dims": "Dims_create", "Attach_buffer": "Buffer_attach", "Get_error_class": "Error_class", "Get_error_string": "Error_string",
	"Is_initialized": "Initialized", "Is_finalized": "Finalized",
}

// cxxResults gives the class of a new communicator, where that is not the caller's own.
var cxxResults = map[string]string{
	"Merge": "Intracomm", "Create_intercomm": "Intercomm", "Accept": "Intercomm", "Connect": "Intercomm", "Create_graph": "Graphcomm",
}

// cType returns the C type that an object of the class holds.
func (c cxxClass) cType() string {
	switch {
	case strings.HasSuffix(c.name, "comm"):
		return "MPI_Comm"
	case strings.HasSuffix(c.name, "request"):
		return "MPI_Request"
	}
	return "MPI_" + c.name
}

// cFunction finds Comm_size for Get_size, Type_vector for Create_vector, Send for Send, and so on.
func (a *abi) cFunction(c cxxClass, method string) (function, error) {
	prefix := cmp.Or(map[string]string{"Datatype": "Type", "Cartcomm": "Cart", "Graphcomm": "Graph", "Grequest": "Grequest"}[c.name], c.cType()[len("MPI_"):])
	lower := strings.ToLower(method)
	_, rest, _ := strings.Cut(lower, "_")
	for _, name := range []string{cxxFunctions[method], prefix + "_" + lower, method, prefix + "_" + rest} {
		if i := slices.IndexFunc(a.functions, func(f function) bool { return f.name == name }); i >= 0 {
			return a.functions[i], nil
		}
	}
	return function{}, fmt.Errorf("no C function is known for %s::%s", c.name, method)
}

// cxxMethod is one overload.
type cxxMethod struct {
	result, qualifier string
	params, args      []string
}

func isFlag(p param) bool {
	return slices.Contains([]string{"flag", "commute", "high", "reorder"}, p.name)
}

// resultOf returns the index of the parameter that becomes the result, or -1.
func resultOf(f function) int {
	isOutput := func(p param) bool { return p.shape == "*" || p.check == "text" }
	if i := slices.IndexFunc(f.params, func(p param) bool { return p.shape == "*" && isFlag(p) }); i >= 0 {
		return i
	}
	if i := slices.IndexFunc(f.params, isOutput); i >= 0 && f.params[i].shape == "*" && !slices.ContainsFunc(f.params[i+1:], isOutput) {
		return i
	}
	return -1
}

func (c cxxClass) method(name string, f function, withStatus bool) cxxMethod {
	m, result := cxxMethod{result: "void"}, resultOf(f)
	self := slices.IndexFunc(f.params, func(p param) bool { return strings.Trim(p.c, "const *") == c.cType() || p.c == c.cType() })
	if self >= 0 && f.params[self].shape == "" && f.params[self].check != "realStatus" {
		m.qualifier = " const"
	}
	for i, p := range f.params {
		class, declaration, arg := handleWord(p.c), p.declaration(), p.name
		switch {
		case i == self && (p.shape != "" || class == ""):
			declaration, arg = "", "&handle"
		case i == self:
			declaration, arg = "", "handle"
		case i == result && class == "Comm":
			declaration, arg, m.result = "", "&result.handle", cmp.Or(cxxResults[name], c.name)
		case i == result && strings.HasSuffix(name, "_init"):
			declaration, arg, m.result = "", "&result.handle", "Prequest"
		case i == result && class != "":
			declaration, arg, m.result = "", "&result.handle", class
		case i == result && isFlag(p):
			declaration, arg, m.result = "", "&result", "bool"
		case i == result:
			declaration, arg, m.result = "", "&result", p.c
		case p.check == "status" && withStatus:
			declaration, arg = "Status &status", "&status.handle"
		case p.check == "status":
			declaration, arg = "", "MPI_STATUS_IGNORE"
		case class != "" && p.shape == "":
			declaration, arg = "const "+class+" &"+p.name, p.name+".handle"
		case class != "":
			declaration, arg = class+" &"+p.name, "&"+p.name+".handle"
		case p.shape == "*" || p.shape == "&":
			declaration, arg = p.c+" &"+p.name, "&"+p.name
		case isFlag(p):
			declaration = "bool " + p.name
		}
		if declaration != "" {
			m.params = append(m.params, declaration)
		}
		m.args = append(m.args, arg)
	}
	return m
}

func (m cxxMethod) signature(name string) string {
	return fmt.Sprintf("%s %s(%s)%s", m.result, name, strings.Join(m.params, ", "), m.qualifier)
}

func (c cxxClass) writeDefinition(out *text, name string, f function, m cxxMethod) {
	owner := "COMM_WORLD"
	if c.name != "MPI" {
		owner, name = "*this", c.name+"::"+name
	}
	call := fmt.Sprintf("check(%s, MPI_%s(%s));", owner, f.name, strings.Join(m.args, ", "))
	if m.result != "void" {
		call = strings.Replace(m.result, "bool", "int", 1) + " result{}; " + call + " return result;"
	}
	out.line("%s { %s }", m.signature(name), call)
}

// cxxSources returns a macro for each class that declares its virtual functions in the ABI's order,
// and the definitions of those functions and of the constants.
func (a *abi) cxxSources() (declarations, definitions string, err error) {
	var macros, bodies text
	for _, c := range a.classes {
		var list []string
		for _, name := range c.methods {
			if byHand, ok := strings.CutSuffix(name, "*"); ok {
				list = append(list, "virtual IRREGULAR_"+c.name+"_"+byHand+";")
				continue
			}
			f, err := a.cFunction(c, name)
			if err != nil {
				return "", "", err
			}
			overloads := []cxxMethod{c.method(name, f, true)}
			if without := c.method(name, f, false); len(without.params) < len(overloads[0].params) {
				overloads = append(overloads, without)
			}
			for _, m := range overloads {
				list = append(list, "virtual "+m.signature(name)+";")
				c.writeDefinition(&bodies, name, f, m)
			}
		}
		macros.line("#define VIRTUALS_%s %s", c.name, strings.Join(list, " \\\n    "))
	}
	a.writeCXXConstants(&bodies)
	return macros.String(), bodies.String(), nil
}

// cxxConstants gives C++'s name for a handle, where that differs from C's by more than the prefix.
var cxxConstants = map[string]string{
	"COMPLEX": "F_COMPLEX", "DOUBLE_COMPLEX": "F_DOUBLE_COMPLEX", "CXX_BOOL": "BOOL", "CXX_FLOAT_COMPLEX": "COMPLEX",
	"CXX_DOUBLE_COMPLEX": "DOUBLE_COMPLEX", "CXX_LONG_DOUBLE_COMPLEX": "LONG_DOUBLE_COMPLEX",
}

func (a *abi) writeCXXConstants(out *text) {
	for _, h := range a.served() {
		name, standard := strings.CutPrefix(h.name, "MPI_")
		if !standard || slices.Contains([]string{"Comm", "Session", "Message"}, h.kind) {
			continue
		}
		if pair, ok := strings.CutPrefix(name, "2"); ok {
			name = "TWO" + pair
		}
		out.line("%s %s(%s);", h.kind, cmp.Or(cxxConstants[name], name), h.name)
	}
	out.line("#ifdef MPICH /* Open MPI's header has the integers itself */")
	for _, name := range slices.Sorted(maps.Keys(a.values)) {
		if short, ok := strings.CutPrefix(name, "MPI_"); ok && !strings.HasPrefix(short, "T_") {
			out.line("extern const auto %s = %s;", short, name)
		}
	}
	out.line("#endif")
}
