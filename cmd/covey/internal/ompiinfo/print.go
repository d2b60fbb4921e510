package ompiinfo

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/version"
)

// printer writes in one of the two formats.
type printer struct {
	out      *strings.Builder
	parsable bool
}

// line writes text after a label that is right-aligned in 24 columns, or under the last text.
func (p printer) line(label, text string) {
	separator := ": "
	if label == "" {
		separator = "  "
	}
	fmt.Fprintf(p.out, "%24s%s%s\n", label, separator, text)
}

// record writes a parsable line. A value that could be taken for several fields or lines is quoted.
func (p printer) record(key, value string) {
	if strings.ContainsAny(value, ":\n") {
		value = strconv.Quote(value)
	}
	fmt.Fprintf(p.out, "%s:%s\n", key, value)
}

func (p printer) field(label, key, value string) {
	if p.parsable {
		p.record(key, value)
	} else {
		p.line(label, value)
	}
}

func (p printer) component(framework, name string) {
	if !p.parsable {
		p.line("MCA "+framework, fmt.Sprintf("%s (MCA v2.1.0, API v%s, Component v%[2]s)", name, version.Number))
		return
	}
	for _, v := range []string{"mca:2.1.0", "api:" + version.Number, "component:" + version.Number} {
		p.record("mca:"+framework+":"+name+":version", v)
	}
}

// availability gives the reason of a component that cannot run here.
func (p printer) availability(r *param.Registry, framework string, c *param.Component) {
	if c.Check == nil {
		return
	}
	if err := c.Check(r); err != nil && p.parsable {
		p.record("mca:"+framework+":"+c.Name+":declines", err.Error())
	} else if err != nil {
		p.line("", c.Name+" declines: "+err.Error())
	}
}

func (p printer) param(e param.Entry, value param.Value) {
	if p.parsable {
		p.paramRecords(e, value)
		return
	}
	label, noun, synonyms := "MCA "+e.Framework, "parameter", ""
	if e.Component != "base" {
		label += " " + e.Component
	}
	if e.DefaultOnly {
		noun = "informational"
	}
	var names []string
	for _, synonym := range e.Synonyms {
		names = append(names, synonym.Name)
	}
	if names != nil {
		synonyms = ", synonyms: " + strings.Join(names, ", ")
	}
	p.line(label, fmt.Sprintf("%s %q (current value: %q, data source: %v, level: %d %[5]v, type: %v%s)",
		noun, e.Name, value.Text, value.Source, e.Level, e.Type, synonyms))
	p.line("", e.Help)
	var valid []string
	for i, choice := range e.Words() {
		valid = append(valid, fmt.Sprintf("%d:%q", i, choice))
	}
	if valid != nil {
		p.line("", "Valid values: "+strings.Join(valid, ", "))
	}
}

func (p printer) paramRecords(e param.Entry, value param.Value) {
	key := "mca:" + e.Framework + ":" + e.Component + ":param:" + e.Name + ":"
	status := "writeable"
	if e.DefaultOnly || e.Scope == param.Constant || e.Scope == param.ReadOnly {
		status = "read-only"
	}
	p.record(key+"value", value.Text)
	p.record(key+"source", value.Source.String())
	p.record(key+"status", status)
	p.record(key+"level", strconv.Itoa(int(e.Level)))
	p.record(key+"help", e.Help)
	for i, choice := range e.Words() {
		p.record(key+"enumerator:value:"+strconv.Itoa(i), choice)
	}
	p.record(key+"deprecated", "no")
	p.record(key+"type", e.Type.String())
	p.record(key+"scope", e.Scope.String())
	for _, synonym := range e.Synonyms {
		p.record(key+"synonym:name", synonym.Name)
	}
	p.record(key+"disabled", "false")
}
