package test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// tool returns the path of an installed program.
func tool(t *testing.T, name string) string {
	t.Helper()
	return filepath.Join(testenv.Prefix(t), "bin", name)
}

// compile builds a C file with our mpicc.
func compile(t *testing.T, source string, flags ...string) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), strings.TrimSuffix(filepath.Base(source), ".c"))
	args := []string{"-std=gnu11", "-g", "-Wall", "-Werror", "-pthread", "-Itestdata", "-o", program, source, "-lm"}
	testenv.Run(t, tool(t, "mpicc"), append(args, flags...)...)
	return program
}

// quiet runs mpirun, which must succeed and print nothing.
func quiet(t *testing.T, args ...string) {
	t.Helper()
	if out := testenv.Run(t, tool(t, "mpirun"), args...); out != "" {
		t.Errorf("mpirun %s printed:\n%s", strings.Join(args, " "), out)
	}
}

// directives returns the words of each line of source that starts with name and a colon.
func directives(source []byte, name string) (lines [][]string) {
	for _, match := range regexp.MustCompile(`(?m)^[/ *]*`+name+`:(.*?)(\*/)?$`).FindAllSubmatch(source, -1) {
		lines = append(lines, strings.Fields(string(match[1])))
	}
	return lines
}

func TestPrograms(t *testing.T) {
	t.Parallel()
	files, _ := filepath.Glob("testdata/*.c")
	for i, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".c"), func(t *testing.T) {
			t.Parallel()
			source, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			sizes := directives(source, "ranks")
			if len(sizes) != 1 || len(sizes[0]) == 0 {
				t.Fatalf(`%s needs one comment line such as "ranks: 1 4"`, file)
			}
			program := compile(t, file)
			for _, params := range append([][]string{nil}, directives(source, "mca")...) {
				for _, size := range sizes[0] {
					runOverTransports(t, program, size, params)
				}
			}
			runOverNetworks(t, program, sizes[0][len(sizes[0])-1], i)
		})
	}
}

func runOverTransports(t *testing.T, program, size string, params []string) {
	transports := []string{"sm", "tcp"}
	if size == "1" {
		transports = transports[:1]
	}
	for _, transport := range transports {
		args := []string{"-n", size, "--mca", "btl", "self," + transport}
		for _, param := range params {
			name, value, _ := strings.Cut(param, "=")
			args = append(args, "--mca", name, value)
		}
		name := strings.Join(append([]string{transport, size}, params...), "-")
		t.Run(name, func(t *testing.T) { quiet(t, append(args, program)...) })
	}
}
