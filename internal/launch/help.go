package launch

import (
	"fmt"
	"strings"
)

const synopsis = `Usage: mpirun [flags] PROGRAM [ARGUMENT...] [: [flags] PROGRAM [ARGUMENT...]]...

Runs a job. PROGRAM is an executable, or a Go package to build first.
Long flags take one dash or two. docs/flag-reference.md lists the rest of Open MPI's and Hydra's.
`

// The help's descriptions lie between these columns.
const helpStart, helpEnd = 29, 100

func usage() string {
	var out strings.Builder
	out.WriteString(synopsis)
	for _, section := range sections {
		fmt.Fprintf(&out, "\n%s\n", section.title)
		for _, f := range section.flags {
			line := strings.TrimRight("  "+strings.Join(f.names, ", ")+" "+strings.Join(f.operands, " "), " ") + " "
			for i, word := range strings.Fields(f.help) {
				if i == 0 && len(line) >= helpStart || len(line)+len(word) >= helpEnd {
					fmt.Fprintln(&out, strings.TrimRight(line, " "))
					line = ""
				}
				line = fmt.Sprintf("%-*s %s", helpStart-1, line, word)
			}
			fmt.Fprintln(&out, line)
		}
	}
	return out.String()
}
