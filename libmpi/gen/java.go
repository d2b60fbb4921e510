package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// generateJava returns the sources of package mpi: those in libmpi/java/mpi, completed from table/java.txt, and Native.
func generateJava(root string) (map[string]string, error) {
	t, err := readTables(filepath.Join(root, "table"))
	if err != nil {
		return nil, err
	}
	members, err := t.javaMembers(filepath.Join(root, "table", "java.txt"))
	if err != nil {
		return nil, err
	}
	paths, err := filepath.Glob(filepath.Join(root, "java", "mpi", "*.java"))
	if err != nil {
		return nil, err
	}
	files := map[string]string{}
	var all strings.Builder
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		name, source := filepath.Base(path), repeatParagraphs(string(content))
		if added := members[strings.TrimSuffix(name, ".java")]; added != nil {
			source = source[:strings.LastIndex(source, "}")] + "\n    // " + notice + "\n" + added.String() + "}\n"
		}
		files[name] = source
		all.WriteString(source)
		if m := repeatedFile.FindStringSubmatch(source); m != nil {
			for primitive := range strings.SplitSeq(m[1], ", ") {
				files[forPrimitive(name, primitive)] = forPrimitive(source, primitive)
			}
		}
	}
	files["Native.java"] = t.javaNative(all.String())
	return files, nil
}

// Java's generics do not cover primitives, so code is written for double and repeated for the others.
var (
	repeatedFile      = regexp.MustCompile(`// This file is repeated for (.*)\.`)
	repeatedParagraph = regexp.MustCompile(`// This paragraph is repeated for (.*)\.\r?\n((?: {4}.*\n)+)`)
)

func repeatParagraphs(source string) string {
	return repeatedParagraph.ReplaceAllStringFunc(source, func(paragraph string) string {
		m := repeatedParagraph.FindStringSubmatch(paragraph)
		for primitive := range strings.SplitSeq(m[1], ", ") {
			paragraph += forPrimitive(m[2], primitive)
		}
		return paragraph
	})
}

func forPrimitive(source, primitive string) string {
	source = strings.NewReplacer("double", primitive, "Double", capitalized(primitive), "DOUBLE", strings.ToUpper(primitive)).Replace(source)
	return strings.NewReplacer("IntInt", "Int2", "INT_INT", "INT2").Replace(source)
}

func capitalized(name string) string { return strings.ToUpper(name[:1]) + name[1:] }

var javaOverload = regexp.MustCompile(`^(\w+)\((.*)\) = (.*)$`)

// javaMembers returns what the table adds to each class.
func (t *tables) javaMembers(path string) (map[string]*text, error) {
	members, class := map[string]*text{}, ""
	return members, eachLine(path, func(line string) error {
		words := strings.Fields(line)
		switch overload := javaOverload.FindStringSubmatch(line); {
		case line[0] == '[':
			class = strings.Trim(line, "[]")
			members[class] = &text{}
		case words[0] == "constants":
			return t.javaConstants(members[class], words[1:])
		case overload != nil:
			writeJavaOverloads(members[class], overload[1], overload[2], overload[3])
		default:
			return t.javaMethods(members[class], class, line)
		}
		return nil
	})
}

func (t *tables) javaConstants(out *text, patterns []string) error {
	for _, pattern := range patterns {
		before := out.Len()
		for _, s := range t.sections {
			for _, c := range s.constants {
				name := strings.TrimPrefix(c.name, "MPI_")
				matches, _ := filepath.Match(pattern, name)
				if class := javaClass(s.c); matches && class != "" {
					out.line("    public static final %s %s = new %[1]s(Native.%[3]s);", class, name, c.name)
				} else if matches {
					out.line("    public static final int %s = %d;", name, c.value)
				}
			}
		}
		if out.Len() == before {
			return fmt.Errorf("no constant is named %s", pattern)
		}
	}
	return nil
}

func writeJavaOverloads(out *text, name, list, arguments string) {
	for _, form := range []struct{ result, name, buffer, verb string }{
		{"void", name, "Object", ""}, {"Request", "i" + capitalized(name), "java.nio.Buffer", "return "},
	} {
		params := strings.Split(list, ", ")
		for i, p := range params {
			if !strings.Contains(p, " ") {
				params[i] = form.buffer + " " + p
			}
		}
		out.line("\n    public %s %s(%s) throws MPIException {", form.result, form.name, strings.Join(params, ", "))
		out.line("        %s%s(%s);\n    }", form.verb, form.name, arguments)
	}
}

// javaClass returns the class for a C type of handle, or "".
func javaClass(c string) string {
	for _, h := range handles {
		if c == "MPI_"+h.c {
			return h.c
		}
	}
	return ""
}

// javaNative returns the class with each C function and constant that the sources name.
func (t *tables) javaNative(sources string) string {
	used := map[string]bool{}
	for _, m := range regexp.MustCompile(`\bNative(?:\.|::)(\w+)`).FindAllStringSubmatch(sources, -1) {
		used[m[1]] = true
	}
	var out text
	out.line("// %s\npackage mpi;\n\nimport java.lang.foreign.*;\nimport java.lang.invoke.MethodHandle;\n\nfinal class Native {", notice)
	for _, s := range t.sections {
		for _, c := range s.constants {
			if used[c.name] {
				out.line("    static final int %s = %d;", c.name, c.value)
			}
		}
	}
	var arities []int
	for _, f := range t.functions {
		if !used[f.name] {
			continue
		}
		var params []string
		args := []string{f.name}
		for _, p := range f.params {
			params, args = append(params, nativeType(p)+" "+p.name), append(args, p.name)
		}
		out.line("\n    private static final MemorySegment %s = Library.find(\"MPI_%[1]s\");", f.name)
		out.line("    static int %s(%s) { return Arity%d.call(%s); }", f.name, strings.Join(params, ", "), len(params), strings.Join(args, ", "))
		arities = append(arities, len(params))
	}
	slices.Sort(arities)
	for _, n := range slices.Compact(arities) {
		var params, args string
		for i := range n {
			params, args = fmt.Sprintf("%s, long a%d", params, i), fmt.Sprintf("%s, a%d", args, i)
		}
		out.line(javaArity, n, params, args)
	}
	out.line("}")
	return out.String()
}

// javaArity is a class of its own so that its method handle is made on first use, and is then a constant to the compiler.
const javaArity = `
    private static final class Arity%d {
        static final MethodHandle HANDLE = Library.caller(ValueLayout.JAVA_INT, %[1]d);

        static int call(MemorySegment function%s) {
            try {
                return (int) HANDLE.invokeExact(function%s);
            } catch (Throwable cause) {
                throw Library.unchecked(cause);
            }
        }
    }`

// nativeType is the Java type that carries a C parameter. Handles and addresses are longs.
func nativeType(p param) string {
	if p.shape == "" && p.c == "int" {
		return "int"
	}
	return "long"
}
