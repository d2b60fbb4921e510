package mpicc

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"github.com/covey-mpi/covey/internal/base/jdk"
)

// Javac is mpijavac. It prints the command, or replaces this process with javac.
func Javac(args []string, prefix string) error {
	jar := jdk.Jar(prefix)
	if _, err := os.Stat(jar); err != nil {
		return fmt.Errorf("the Java library is not installed beside this program (%w); put JDK %d or later on PATH and run make install", err, jdk.Oldest)
	}
	compiler, err := compilerIn("OMPI_JAVAC", "javac")
	if err != nil {
		return err
	}
	rest := slices.DeleteFunc(slices.Clone(args), isShow)
	command := slices.Concat(compiler, withClassPath(rest, jar))
	if len(rest) < len(args) {
		return printWords(command)
	}
	path, err := exec.LookPath(command[0])
	if err != nil {
		return fmt.Errorf("%w; set OMPI_JAVAC to a Java compiler", err)
	}
	if version, known := jdk.Version(path); known && version < jdk.Oldest {
		return fmt.Errorf("%s is of JDK %d, and package mpi needs %d or later; put such a JDK first on PATH, or set OMPI_JAVAC", path, version, jdk.Oldest)
	}
	return syscall.Exec(path, command, os.Environ())
}

// withClassPath puts the jar first on the class path that javac would otherwise use.
func withClassPath(args []string, jar string) []string {
	path := cmp.Or(os.Getenv("CLASSPATH"), ".")
	var rest []string
	for i := 0; i < len(args); i++ {
		switch value, joined := strings.CutPrefix(args[i], "--class-path="); {
		case joined:
			path = value
		case slices.Contains([]string{"-cp", "-classpath", "--class-path"}, args[i]) && i+1 < len(args):
			i++
			path = args[i]
		default:
			rest = append(rest, args[i])
		}
	}
	return append([]string{"-cp", jar + ":" + path}, rest...)
}
