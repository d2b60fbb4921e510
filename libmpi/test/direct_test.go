package test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/test/testenv"
)

var (
	directEntry = regexp.MustCompile(`/capi\.\(\*direct\)\.direct\w+$`)
	localEntry  = regexp.MustCompile(`\.direct((Comm[^A]|Type|Group|Cart)\w+|Get(Count|Elements)|TestCancelled|TopoTest|PackSize|Query)$`)

	// A direct function may call through an interface or a func value only on a line of source that
	// indirectCall matches, and indirectCallee matches all that it then reaches.
	indirectCall   = regexp.MustCompile(`Direct\(|\.Wake\(|\.Combine\(|k\(view|l\.value\(|if f\(a\[i\]|\]\(\)\.Kind\(\)`)
	indirectCallee = regexp.MustCompile(`covey/internal/.*\)\.\w+Direct$|/btl/sm\.\(\*endpoint\)\.Wake$|/data/op\.(.*\.Combine|.*locator\)\.apply(-fm)?|.*orderOf\[.*|init\.func\d+|\w+Table\[.*\]\.func\d+)$`)

	// These use no state of the runtime's. The trampolines see to it that morestack is never called, and
	// a panic follows only from a bug.
	harmless = regexp.MustCompile(`^runtime\.(asmcgocall(\.abi0)?|memmove|memequal\d*|morestack\w*(\.abi0)?|panic\w+|gopanic|duff\w+)$|/base/(simd|fpenv)\.\w+\.abi0$|` +
		`^(syscall|golang\.org/x/sys/unix)\.RawSyscall(NoError)?(\.abi0)?$`)
)

// instruction is a call or a jump out of a function.
type instruction struct {
	line   string // as file:number, without the file's folder
	callee string // empty if the call is indirect
}

// callGraph disassembles a library.
func callGraph(t *testing.T, library string) map[string][]instruction {
	t.Helper()
	graph, function := map[string][]instruction{}, ""
	for line := range strings.Lines(testenv.Run(t, "go", "tool", "objdump", library)) {
		if header, ok := strings.CutPrefix(line, "TEXT "); ok {
			function, _, _ = strings.Cut(header, "(SB)")
			graph[function] = nil
			continue
		}
		_, operand, isCall := strings.Cut(line, "\tCALL ")
		if !isCall {
			_, operand, _ = strings.Cut(line, "\tJMP ")
		}
		callee, _, named := strings.Cut(operand, "(SB)")
		if !named {
			callee = ""
		}
		if isCall || named {
			graph[function] = append(graph[function], instruction{strings.Fields(line)[0], callee})
		}
	}
	return graph
}

// indirectLines returns the lines of the repository that indirectCall matches, as objdump names them.
func indirectLines(t *testing.T) map[string]bool {
	t.Helper()
	lines := map[string]bool{}
	err := filepath.WalkDir("../../internal", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" {
			return err
		}
		source, err := os.ReadFile(path)
		for i, line := range strings.Split(string(source), "\n") {
			if indirectCall.MatchString(line) {
				lines[filepath.Base(path)+":"+strconv.Itoa(i+1)] = true
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return lines
}

// walk visits each instruction of the functions that can be reached from some roots, with the way there.
func walk(graph map[string][]instruction, isRoot func(string) bool, visit func(way []string, in instruction)) (reached int) {
	var ways [][]string
	seen := map[string]bool{}
	for function := range graph {
		if isRoot(function) {
			ways, seen[function] = append(ways, []string{function}), true
		}
	}
	for ; len(ways) > 0; ways = ways[1:] {
		way := ways[0]
		for _, in := range graph[way[len(way)-1]] {
			visit(way, in)
			if in.callee != "" && !seen[in.callee] && !harmless.MatchString(in.callee) && !strings.HasPrefix(in.callee, "runtime.") {
				ways, seen[in.callee] = append(ways, append(slices.Clone(way), in.callee)), true
			}
		}
	}
	return len(seen)
}

// A direct call runs on a thread that Go's runtime knows nothing of, so an allocation or a write barrier
// in it would corrupt the heap, but only during a collection.
func TestDirectCallsNeedNoRuntime(t *testing.T) {
	if runtime.GOARCH != "amd64" && runtime.GOARCH != "arm64" {
		t.Skip("only amd64 and arm64 make direct calls")
	}
	t.Parallel()
	graph, known := callGraph(t, filepath.Join(testenv.Prefix(t), "lib", "libcovey.so")), indirectLines(t)
	isRoot := func(f string) bool { return directEntry.MatchString(f) || indirectCallee.MatchString(f) }
	reached := walk(graph, isRoot, func(way []string, in instruction) {
		switch {
		case in.callee == "" && !known[in.line]:
			t.Errorf("%s makes an indirect call that this test cannot follow, in\n%s", in.line, strings.Join(way, "\n"))
		case strings.HasPrefix(in.callee, "runtime.") && !harmless.MatchString(in.callee):
			t.Errorf("%s calls %s, in\n%s", in.line, in.callee, strings.Join(way, "\n"))
		}
	})
	if reached < 100 {
		t.Errorf("only %d functions were reached", reached)
	}
	locals := walk(graph, localEntry.MatchString, func(way []string, in instruction) {
		if in.callee == "" || strings.HasSuffix(in.callee, ".abi0") && !strings.Contains(in.callee, "morestack") {
			t.Errorf("%s may call assembly, which a local query must not, in\n%s", in.line, strings.Join(way, "\n"))
		}
	})
	if locals < 5 {
		t.Errorf("only %d functions of local queries were reached", locals)
	}
}
