package core

import (
	"strconv"

	"github.com/covey-mpi/covey/internal/mca/pml"
)

// CommHints lists the keys of MPI's hints for a communicator, in the order of the bits of
// [pml.Assertions]. A new communicator inherits none.
var CommHints = []string{
	"mpi_assert_no_any_tag", "mpi_assert_no_any_source", "mpi_assert_exact_length", "mpi_assert_allow_overtaking",
	"mpi_assert_strict_persistent_collective_ordering",
}

// SetHints changes each of the CommHints whose value is "true" or "false".
func (c *Comm) SetHints(value func(key string) string) {
	var set, unset pml.Assertions
	for bit, key := range CommHints {
		switch value(key) {
		case "true":
			set |= 1 << bit
		case "false":
			unset |= 1 << bit
		}
	}
	c.instance.engine.Lock()
	defer c.instance.engine.Unlock()
	c.p.Assertions = c.p.Assertions&^unset | set
}

// Hint returns the value of CommHints[index].
func (c *Comm) Hint(index int) string {
	c.instance.engine.Lock()
	defer c.instance.engine.Unlock()
	return strconv.FormatBool(c.p.Assertions>>index&1 != 0)
}
