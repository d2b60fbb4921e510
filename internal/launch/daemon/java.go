package daemon

import (
	"cmp"
	"path/filepath"
	"slices"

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
	if version, _ := jdk.Version(p.path); version >= jdk.Oldest {
		// Unlike the class path, the boot class path holds whatever -cp, -jar or a file of arguments says.
		p.argv = slices.Concat(p.argv[:1], []string{"-Xbootclasspath/a:" + jar, "--enable-native-access=ALL-UNNAMED"}, p.argv[1:])
	}
}
