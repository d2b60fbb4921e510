package main

import (
	"fmt"
	"strings"
)

// writeToolCheck is writeCheck for the tool interface, whose functions return a code of their own,
// reach no error handler, and take null for most outputs.
func (f function) writeToolCheck(out *text) {
	var args []string
	for i, p := range f.frame {
		args = append(args, p.toolConversion(i))
	}
	out.line("\nfunc (c *call) check%s() error {\nreturn c.tool(func() int {\nreturn c.mpi%[1]s(%s)\n})\n}", goName(f.base), strings.Join(args, ", "))
}

func (p param) toolConversion(index int) string {
	element := p.element
	switch {
	case p.shape != "":
		return fmt.Sprintf("optional[%s](c.address(%d))", element, index)
	case p.check == "text" || p.check == "string":
		return fmt.Sprintf("optional[byte](c.address(%d))", index)
	case element == "int32":
		return fmt.Sprintf("c.int(%d)", index)
	case element == "handle":
		return fmt.Sprintf("c.handle(%d)", index)
	}
	return fmt.Sprintf("c.address(%d)", index)
}
