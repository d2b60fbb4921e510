package main

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// javaMethod turns one line of java.txt, which explains the notation, into a method.
type javaMethod struct {
	function
	class    string
	static   bool
	settings map[string]string // by parameter and sign, such as "buf*"

	hasReceiver         bool
	declared, arguments []string // the method's parameters, and what it passes to the function
	before, after       []string // statements round the call; those after it run even if it has failed
	outputs             []javaOutput
	flag                string // the expression for the output that is named so
}

type javaOutput struct{ class, value string }

var (
	javaMethodSyntax  = regexp.MustCompile(`^(static )?(internal )?(\w+) (\w+)((?: \w+[=:*@]\S+)*)(?: -> (\w+))?$`)
	javaSettingSyntax = regexp.MustCompile(`((\w+)[=:*@])(\S+)`)
)

func (t *tables) javaMethods(out *text, class, line string) error {
	parts := javaMethodSyntax.FindStringSubmatch(line)
	if parts == nil {
		return fmt.Errorf("cannot read %q", line)
	}
	at := slices.IndexFunc(t.functions, func(f function) bool { return f.name == parts[4] })
	if at < 0 {
		return fmt.Errorf("there is no function %s", parts[4])
	}
	f, settings := t.functions[at], map[string]string{}
	for _, s := range javaSettingSyntax.FindAllStringSubmatch(parts[5], -1) {
		if !slices.ContainsFunc(f.params, func(p param) bool { return p.name == s[2] }) {
			return fmt.Errorf("%s has no parameter %s", f.name, s[2])
		}
		settings[s[1]] = s[3]
	}
	write := func(f function, name string) {
		m := javaMethod{function: f, class: class, static: parts[1] != "", settings: settings}
		m.write(out, parts[2] == "", name, parts[6])
	}
	write(f, parts[3])
	for _, other := range t.functions {
		if other.name == "I"+strings.ToLower(f.blocking) {
			write(other, "i"+capitalized(parts[3]))
		}
	}
	return nil
}

func (m *javaMethod) write(out *text, public bool, name, result string) {
	for i := range m.params {
		m.arguments = append(m.arguments, m.argument(i))
	}
	if i := slices.IndexFunc(m.arguments, func(a string) bool { return strings.HasPrefix(a, "c.buffer(") }); i >= 0 && m.is("agreed") {
		refusal := slices.Replace(slices.Clone(m.arguments), i, i+2, "0", "-1")
		m.arguments[i] = fmt.Sprintf("c.agreedBuffer(() -> Native.%s(%s), %s", m.name, strings.Join(refusal, ", "), strings.TrimPrefix(m.arguments[i], "c.buffer("))
	}
	result, value := m.returned(result)
	modifiers, begin := "", "Call.blocking()"
	if public {
		modifiers = "public "
	}
	if m.static {
		modifiers += "static "
	}
	if m.outlasts() {
		begin = "Call.nonblocking()"
	}
	statements := slices.Concat(m.before, []string{fmt.Sprintf("int code = Native.%s(%s);", m.name, strings.Join(m.arguments, ", "))}, m.after, []string{"c.finish(code);"})
	if value != "" {
		statements = append(statements, "return "+value+";")
	} else if m.outlasts() {
		statements = append(statements, "keepUntilComplete(target_rank, c.kept());")
	}
	out.line("\n    /** Calls MPI_%s. */\n    %s%s %s(%s) throws MPIException {", m.name, modifiers, result, name, strings.Join(m.declared, ", "))
	out.line("        try (Call c = %s) {\n            %s\n        }\n    }", begin, strings.Join(statements, "\n            "))
}

// outlasts reports whether the function uses its buffers after it returns.
func (m *javaMethod) outlasts() bool {
	return m.is("outlasts") || slices.ContainsFunc(m.params, func(p param) bool { return p.shape == "*" && p.c == "MPI_Request" })
}

func (m *javaMethod) beforeCall(format string, args ...any) {
	m.before = append(m.before, fmt.Sprintf(format, args...))
}

// declare gives the method a parameter, and returns its type.
func (m *javaMethod) declare(p param, usual string) string {
	class := strings.Replace(cmp.Or(m.settings[p.name+":"], usual), "Buffer", "java.nio.Buffer", 1)
	m.declared = append(m.declared, class+" "+p.name)
	return class
}

// argument returns what the method passes for one of the function's parameters.
func (m *javaMethod) argument(i int) string {
	p := m.params[i]
	class, isStatus := javaClass(p.c), strings.Contains(p.c, "MPI_Status")
	ownClass := class != "" && strings.HasSuffix(strings.ToLower(m.class), strings.ToLower(class)) || isStatus && m.class == "Status"
	switch fixed := m.settings[p.name+"="]; {
	case fixed != "":
		m.beforeCall("%s %s = %s;", nativeType(p), p.name, fixed)
		return p.name
	case ownClass && !m.static && !m.hasReceiver && p.shape != "*":
		return m.receiver(p, isStatus)
	case p.role != "" || p.shape == "" && strings.Contains(p.c, "void") && m.settings[p.name+"*"] != "":
		return m.buffer(i)
	case (isStatus || strings.HasPrefix(p.shape, "*") || p.check == "text") && m.settings[p.name+":"] == "":
		return m.output(p, isStatus)
	}
	return m.input(i)
}

func (m *javaMethod) receiver(p param, isStatus bool) string {
	m.hasReceiver = true
	switch {
	case isStatus:
		m.beforeCall("long self = store(c);")
		if !strings.HasPrefix(p.c, "const") {
			m.after = append(m.after, "load(self);")
		}
		return "self"
	case p.shape != "&":
		return "handle"
	case p.c == "MPI_Request":
		m.after = append(m.after, "update(Memory.getLong(self));")
	default:
		m.after = append(m.after, "handle = Memory.getLong(self);")
	}
	m.beforeCall("long self = c.word(handle);")
	return "self"
}

// next returns the first parameter after the i-th that has a C type.
func (m *javaMethod) next(i int, c string) param {
	return m.params[i+slices.IndexFunc(m.params[i:], func(p param) bool { return p.c == c })]
}

func (m *javaMethod) buffer(i int) string {
	p, datatype := m.params[i], m.next(i, "MPI_Datatype").name
	use := "UPDATE"
	if strings.HasPrefix(p.c, "const") {
		use = "READ"
	} else if m.params[len(m.params)-1].check == "status" {
		use = "RECEIVE"
	}
	if m.outlasts() {
		m.declare(p, "Buffer")
	} else {
		m.declare(p, "Object")
	}
	use, times := cmp.Or(m.settings[p.name+"@"], use), m.settings[p.name+"*"]
	if p.check == "areas" {
		return fmt.Sprintf("c.buffer(%s, %q, %[2]s, %s, %s, %s, %s)", use, p.name, times, m.params[i+1].name, m.params[i+2].name, datatype)
	}
	count := m.next(i, "int")
	elements := count.name
	switch {
	case count.check != "count" || count.shape != "":
		elements = times
	case times != "":
		elements = fmt.Sprintf("(long) %s * (%s)", count.name, times)
	case strings.HasSuffix(p.check, "Buffer") && i+3 < len(m.params) && m.params[i+3].element == "int32" && m.params[i+3].domain == "rank" && m.settings[p.name+"@"] == "":
		// At the edge of a grid a program may name a buffer that is too short, since nothing moves.
		m.beforeCall("if (%s == MPI.PROC_NULL && %s > 0) %[2]s = 0;", m.params[i+3].name, count.name)
	}
	return fmt.Sprintf("c.buffer(%s, %q, %[2]s, %s, %s)", use, p.name, elements, datatype)
}

func (m *javaMethod) input(i int) string {
	p := m.params[i]
	usual := cmp.Or(javaClass(p.c), map[string]string{"const char *": "String", "MPI_Offset": "long", "MPI_Count": "long"}[p.c], "int")
	if p.shape == "[]" {
		usual += "[]"
	}
	switch class := m.declare(p, usual); {
	case strings.HasSuffix(class, "[]") && p.c == "MPI_Aint":
		return fmt.Sprintf("c.longs(%q, %[1]s, %s)", p.name, m.settings[p.name+"*"])
	case strings.HasSuffix(class, "[]"):
		return fmt.Sprintf("c.array(%q, %[1]s, %s)", p.name, cmp.Or(m.settings[p.name+"*"], "0"))
	case class == "String":
		return "c.string(" + p.name + ")"
	case class == "boolean":
		return p.name + " ? 1 : 0"
	case p.check == "op":
		return fmt.Sprintf("%s.handleFor(c, %s)", p.name, m.params[i-1].name)
	case javaClass(p.c) != "":
		return p.name + ".handle"
	case p.shape == "&":
		return "c.ints(" + p.name + ")"
	}
	return p.name
}

func (m *javaMethod) output(p param, isStatus bool) string {
	length := cmp.Or(m.settings[p.name+"*"], "Native."+p.length)
	room, output := "c.word(0)", javaOutput{"long", "Memory.getLong(" + p.name + ")"}
	switch class := javaClass(p.c); {
	case isStatus:
		room, output = "c.status()", javaOutput{"Status", "new Status(" + p.name + ")"}
	case p.check == "text":
		room, output = "c.allocate("+length+")", javaOutput{"String", "Memory.getString(" + p.name + ")"}
	case p.shape == "*[]":
		room, output = "c.zeros("+length+")", javaOutput{"int[]", "Memory.getInts(" + p.name + ", " + length + ")"}
	case class == "Request":
		output = javaOutput{class, output.value + ", c.kept()"}
	case class != "":
		output.class = class
	case p.c == "int":
		output = javaOutput{"int", "Memory.getInt(" + p.name + ")"}
	}
	m.beforeCall("long %s = %s;", p.name, room)
	if p.name == "flag" {
		m.flag = output.value + " != 0"
	} else if p.name != "resultlen" {
		m.outputs = append(m.outputs, output)
	}
	return p.name
}

// returned gives the method's type and the expression that it returns, if any.
func (m *javaMethod) returned(named string) (class, value string) {
	switch {
	case m.outputs == nil && m.flag == "":
		return "void", ""
	case m.outputs == nil:
		return "boolean", m.flag
	}
	var values []string
	for _, output := range m.outputs {
		values = append(values, output.value)
	}
	class, value = cmp.Or(named, m.outputs[0].class), strings.Join(values, ", ")
	if !slices.Contains([]string{"int", "long", "int[]", "String", "Status"}, class) {
		value = "new " + class + "(" + value + ")"
	}
	if m.flag != "" {
		value = m.flag + " ? " + value + " : null"
	}
	return class, value
}
