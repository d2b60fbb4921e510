package daemon

import (
	"fmt"
	"slices"
	"strings"
)

// A rank's standard output is a pipe. Most languages hold kilobytes back from a pipe, and lose them
// in a crash or a kill. A pseudo-terminal would have them write each line, but programs would then
// put colours and pagers into logs, tar and gzip would refuse to write, bulk output would move
// 4 KiB at a time, and a host has only a few thousand. So each language is told in its own way:
//
//   - C and C++ by the MPI library as it loads, or else by the loader's auditor (libmpi/abi/linebuffer.c);
//   - Python by PYTHONUNBUFFERED;
//   - Go and gfortran need nothing, since they do not buffer a pipe.

// withLineOutput adds the variables for that to those of a rank whose standard output is the given pipe.
func withLineOutput(env []string, stdout int) []string {
	// The auditor leaves any other output alone, so the pipelines of a wrapper script stay fast.
	env = append(env, fmt.Sprintf("COVEY_STDOUT=pipe:[%d]", inodeOf(stdout)))
	if !slices.ContainsFunc(env, func(entry string) bool { return strings.HasPrefix(entry, "PYTHONUNBUFFERED=") }) {
		env = append(env, "PYTHONUNBUFFERED=1")
	}
	return env
}
