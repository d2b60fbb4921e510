package soak

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/test/testenv"
)

// A model lists its faults in the lines that follow its opening comment, and reads the number of
// one from the environment, so that it is compiled once.
var fault = regexp.MustCompile(`(?m)^#define (\w+) (\d+)$`)

func TestModelsHoldAndCatchTheirFaults(t *testing.T) {
	testenv.Slow(t, "it visits every state of each model")
	spin, cc := testenv.Program(t, "spin", "spin"), testenv.Program(t, "cc", "gcc")
	for _, model := range []string{"../../mca/btl/sm/queue.pml", "../../base/progress/wait.pml", "../../base/progress/bias.pml", "../../core/ulfm/agree.pml"} {
		t.Run(filepath.Base(model), func(t *testing.T) {
			dir := t.TempDir()
			run := func(t *testing.T, fault, name string, args ...string) string {
				cmd := testenv.Command(t, name, args...)
				cmd.Dir, cmd.Env = dir, append(cmd.Env, "FAULT="+fault)
				return testenv.Output(t, cmd)
			}
			run(t, "0", spin, "-a", must(filepath.Abs(model)))
			run(t, "0", cc, "-O1", "-w", "-DSAFETY", "-DNOFAIR", "-DNOREDUCE", "-o", "pan", "pan.c")
			out := run(t, "0", "./pan", "-n", "-w22")
			if !strings.Contains(out, "errors: 0") || strings.Contains(out, "not completed") || strings.Contains(out, "too small") {
				t.Fatal(out)
			}
			t.Log(regexp.MustCompile(`\d+ states, stored`).FindString(out))
			opening, _, _ := strings.Cut(string(must(os.ReadFile(model))), "\n\n")
			faults := fault.FindAllStringSubmatch(opening, -1)
			if len(faults) == 0 {
				t.Fatal("it lists no fault")
			}
			for _, f := range faults {
				out := run(t, f[2], "./pan", "-n", "-w22")
				if !strings.Contains(out, "pan:1: assertion violated") && !strings.Contains(out, "pan:1: invalid end state") {
					t.Errorf("%s is not caught:\n%s", f[1], out)
				}
			}
		})
	}
}
