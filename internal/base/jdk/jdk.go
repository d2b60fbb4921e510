// Package jdk holds what mpirun and mpijavac both know of Java. It imports nothing of Covey's.
package jdk

import (
	"os"
	"path/filepath"
	"strconv"

	"github.com/covey-mpi/covey/internal/base/lazy"
)

// Oldest is the first version of Java that has the foreign-function interface.
const Oldest = 22

// Jar returns the path of package mpi in an installation.
func Jar(prefix string) string { return filepath.Join(prefix, "lib", "mpi.jar") }

var versionLine = lazy.Regexp(`(?m)^JAVA_VERSION="(?:1\.)?(\d+)`)

// Version returns the major version of the JDK that a tool such as java is part of, without starting a JVM.
// It is not known for a script that stands in for the tool.
func Version(tool string) (major int, known bool) {
	path, err := filepath.EvalSymlinks(tool)
	if err != nil {
		return 0, false
	}
	release, _ := os.ReadFile(filepath.Join(filepath.Dir(filepath.Dir(path)), "release"))
	match := versionLine().FindSubmatch(release)
	if match == nil {
		return 0, false
	}
	major, err = strconv.Atoi(string(match[1]))
	return major, err == nil
}
