package daemon

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/covey-mpi/covey/internal/base/jdk"
	"github.com/covey-mpi/covey/internal/base/param"
)

// useJavaPackage gives package mpi to a program that is the command java, unless --abi asks for another MPI's.
func (p *program) useJavaPackage() {
	jar := jdk.Jar(param.Getenv(p.env, param.EnvInstallPrefix))
	if filepath.Base(p.path) != "java" || !exists(jar) || !slices.Contains([]string{"", "auto", "standard"}, param.Getenv(p.env, EnvABI)) {
		return
	}
	// "java Program.java" compiles with this path. An old JVM finds the package here too, and says that it is too old.
	p.env = append(p.env, "CLASSPATH="+cmp.Or(param.Getenv(p.env, "CLASSPATH"), ".")+":"+jar)
	if source := slices.IndexFunc(p.argv, func(arg string) bool { return strings.HasSuffix(arg, ".java") }); source > 0 {
		p.argv = slices.Clone(p.argv)
		for i := 2; i < source; i++ {
			if slices.Contains([]string{"-cp", "-classpath", "--class-path"}, p.argv[i-1]) {
				p.argv[i] += ":" + jar
			}
		}
	}
	// Unlike the class path, the boot class path holds whatever -cp, -jar or a file of arguments says.
	flags := []string{"-Xbootclasspath/a:" + jar}
	if version, known := jdk.Version(p.path); known { // otherwise it may be a script in front of any JVM
		if version < jdk.Oldest {
			return
		}
		flags = append(flags, "--enable-native-access=ALL-UNNAMED")
	}
	p.argv = slices.Concat(p.argv[:1], flags, p.argv[1:])
}
