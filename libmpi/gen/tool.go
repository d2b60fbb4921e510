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
	out.line("\nfunc (c *call) check%s() error {\nreturn c.tool(func() int {", goName(f.base))
	out.line("return mpit.Functions.%s(%s)\n})\n}", f.method(), strings.Join(args, ", "))
}

func (p param) toolConversion(index int) string {
	switch {
	case p.shape != "" && p.element == "handle":
		return fmt.Sprintf("mpit.Pointer[uintptr](c.address(%d))", index)
	case p.shape != "":
		return fmt.Sprintf("mpit.Pointer[%s](c.address(%d))", p.element, index)
	case p.check == "text" || p.check == "string":
		return fmt.Sprintf("mpit.Pointer[byte](c.address(%d))", index)
	case p.element == "int32":
		return fmt.Sprintf("c.int(%d)", index)
	}
	return fmt.Sprintf("c.address(%d)", index)
}
