package test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/base/jdk"
	"github.com/covey-mpi/covey/internal/test/testenv"
)

// A JVM takes half a second to start, so one job makes nearly all the checks.
func TestJava(t *testing.T) {
	t.Parallel()
	javac, _ := exec.LookPath("javac")
	if version, _ := jdk.Version(javac); version < jdk.Oldest {
		testenv.Missing(t, "JDK %d or later is missing: install conda-forge's package openjdk, and put it on PATH", jdk.Oldest)
	}
	const brief = "-XX:TieredStopAtLevel=1"
	classes := t.TempDir()
	sources, _ := filepath.Glob("testdata/java/*.java")
	testenv.Run(t, tool(t, "mpijavac"), append(sources, "../../bench/PingPong.java", "-J"+brief, "-Xlint", "-Werror", "-d", classes)...)

	t.Run("Job", func(t *testing.T) {
		t.Parallel()
		quiet(t, "--oversubscribe", "-n", "3", "java", brief, "-cp", classes, "Job", t.TempDir()+"/file")
	})
	t.Run("ASourceFileWithAClassPathAndAScriptForJava", func(t *testing.T) {
		t.Parallel()
		folder := t.TempDir()
		script := write(t, folder+"/java", "#!/bin/sh\nexec java --enable-native-access=ALL-UNNAMED \"$@\"\n")
		source := write(t, folder+"/A.java", "class A { public static void main(String[] a) throws Exception { mpi.MPI.Init(a); mpi.MPI.Finalize(); } }")
		testenv.Run(t, "chmod", "+x", script)
		quiet(t, "-n", "1", script, brief, "-cp", folder, source)
	})
	for name, c := range map[string]struct {
		command []string
		want    string
	}{
		"AnUncaughtErrorEndsTheJob": {
			[]string{tool(t, "mpirun"), "-n", "1", "-wdir", classes, "java", brief, "Uncaught", "thread"}, "MPI_ERR_RANK",
		},
		"AnExceptionInAReductionEndsAJobWithNoLauncher": {
			[]string{"java", brief, "--enable-native-access=ALL-UNNAMED", "-cp", classes + ":" + jdk.Jar(testenv.Prefix(t)), "Uncaught", "reduction"},
			"overrides neither method",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			command := testenv.Command(t, c.command[0], c.command[1:]...)
			out, err := command.CombinedOutput()
			if command.ProcessState.ExitCode() != 1 || !strings.Contains(string(out), c.want) || !strings.Contains(string(out), "MPI_Abort") {
				t.Errorf("%v, and printed:\n%s", err, out)
			}
		})
	}
}

func TestMakeSaysThatItLeavesJavaOut(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "make", "make")
	out := testenv.Run(t, "make", "-C", testenv.Root(t), "BUILD="+t.TempDir(), "JAVAC=/nonexistent/javac", "--assume-old=c", "java")
	if !strings.Contains(out, "Java is left out: /nonexistent/javac is missing") {
		t.Errorf("make printed:\n%s", out)
	}
}
