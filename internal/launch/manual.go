package launch

import (
	_ "embed" // for the page
	"fmt"
	"strings"

	"github.com/covey-mpi/covey/internal/base/version"
)

//go:embed mpirun.1.in
var page string

// Manual returns mpirun's manual page, as source for man.
func Manual() string {
	roff := strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`).Replace
	var list strings.Builder
	for _, section := range sections {
		fmt.Fprintf(&list, ".SS %s\n", section.title)
		for _, f := range section.flags {
			fmt.Fprintf(&list, ".TP\n\\fB%s\\fR", roff(strings.Join(f.names, ", ")))
			for _, operand := range f.operands {
				fmt.Fprintf(&list, " \\fI%s\\fR", roff(operand))
			}
			fmt.Fprintf(&list, "\n\\&%s\n", roff(f.help))
		}
	}
	return strings.NewReplacer("@VERSION@", version.Number, "@FLAGS@\n", list.String()).Replace(page)
}
