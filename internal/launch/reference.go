package launch

import (
	"strings"

	"github.com/covey-mpi/covey/internal/launch/mapping"
)

// Table is a part of the page that lists every flag.
type Table struct {
	Title, Heading string // Heading is that of the second column
	Rows           []Row
}

// Row gives some words that a user may type, and what they do.
type Row struct {
	Names    []string
	Operands string
	Help     string
}

// Reference returns the tables of mpirun's flags, of the variables that stand for some, and of a hostfile's keys.
func Reference() (tables []Table) {
	for _, section := range allSections {
		table := Table{Title: section.title, Heading: section.heading}
		for _, f := range section.flags {
			table.Rows = append(table.Rows, Row{f.names, strings.Join(f.operands, " "), f.help})
		}
		tables = append(tables, table)
	}
	variables := Table{"Variables", "It is the default for", []Row{{Names: []string{"MPIEXEC_TIMEOUT"}, Help: "--timeout"}}}
	for _, v := range hydraVariables {
		variables.Rows = append(variables.Rows, Row{Names: []string{v.name}, Help: v.flag})
	}
	keys := Table{Title: "Keys of a hostfile", Heading: "Meaning"}
	for _, key := range mapping.HostfileKeys {
		keys.Rows = append(keys.Rows, Row{Names: strings.Fields(key.Names), Help: key.Help})
	}
	return append(tables, variables, keys)
}
