package rules

import (
	"strings"

	"github.com/covey-mpi/covey/internal/mca/coll"
)

// UseTable replaces the built-in table.
func UseTable(text string) {
	tableText = text
	clear(table[:])
}

// RowOf returns the first words of the table's line for some ranks.
func RowOf(ranks coll.Participants) (name string, count int) {
	layout, count := layoutOf(&ranks)
	return layoutNames[layout], count
}

// TableIsSound reports whether every line of the table was understood.
func TableIsSound() bool {
	lines := strings.Count(tableText, "\n") - strings.Count(tableText, "#")
	for n := range int(layouts) * int(coll.Operations) {
		rows := rowsOf(layout(n)%layouts, coll.Operation(n/int(layouts)))
		lines -= len(rows)
		for i, r := range rows {
			for j, entry := range r.entries {
				if entry.Number == 0 || len(r.limits) != len(r.entries)-1 || j > 0 && r.limits[j-1]&(r.limits[j-1]-1) != 0 || i > 0 && r.count <= rows[i-1].count {
					return false
				}
			}
		}
	}
	return lines == 0
}
