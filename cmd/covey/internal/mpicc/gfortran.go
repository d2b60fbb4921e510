package mpicc

// This file finds the buffers that gfortran would pass wrongly to the procedures of mpi_f08.
// The library cannot tell them from sound ones, so the check reads the code that gfortran generates.
// A gfortran that generates other code passes.

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/covey-mpi/covey/internal/base/lazy"
)

var (
	fortranSource   = lazy.Regexp(`(?i)\.f(or|pp|tn|90|95|03|08)?$`)
	versionBefore12 = lazy.Regexp(`^1[01]\b`)
)

// checkBuffers returns an error for each buffer that a gfortran command would miscompile.
func checkBuffers(command []string) error {
	if !mayMiscompile(command) {
		return nil
	}
	args := slices.Concat(command[1:], []string{"-fsyntax-only", "-fdump-tree-original-lineno=stdout"})
	dump, _ := exec.Command(command[0], args...).Output() // the compilation proper reports any error
	var scan bufferScan
	for line := range strings.Lines(string(dump)) {
		scan.read(line)
	}
	return errors.Join(scan.errors...)
}

// mayMiscompile reports whether a source calls MPI, and either has components or goes to a gfortran before 12.
func mayMiscompile(command []string) bool {
	callsMPI := false
	for _, arg := range command {
		if !fortranSource().MatchString(arg) {
			continue
		}
		source, _ := os.ReadFile(arg) // the compiler reports a missing file
		if bytes.Contains(bytes.ToLower(source), []byte("mpi_")) {
			callsMPI = true
			if bytes.Contains(source, []byte("%")) {
				return true
			}
		}
	}
	if !callsMPI {
		return false
	}
	version, _ := exec.Command(command[0], slices.Concat(command[1:], []string{"-dumpversion"})...).Output()
	return versionBefore12().Match(version)
}

// The parts of the dump. A program's array is a descriptor, whose field data is its address. For an
// argument gfortran makes a descriptor parm.N if it needs one, and then C's descriptor cfi.N.
var (
	dumpPosition  = lazy.Regexp(`\[([^\[\]]+):(\d+):\d+[^\[\]]*\] `)
	dumpSetsData  = lazy.Regexp(`^(.+(?:\.|->)data) = (.*);$`)
	dumpSetsCFI   = lazy.Regexp(`&cfi\.\d+\)->(type|base_addr) = (?:\(void \*\) )?(.*);$`)
	dumpCall      = lazy.Regexp(`^(\w+) \(.*&cfi\.\d+`)
	dumpName      = lazy.Regexp(`(\w+)(?:(?:\.|->)_data)?(?:\.|->)data$`)
	dumpComponent = lazy.Regexp(`&.*(?:(?:\]\.|\)->)[a-z][\w.]*(?: \+ \d+)?$|PART_EXPR)`)
	dumpSection   = lazy.Regexp(`^(.+(?:\.|->)data) \+ `)
)

// gfortran 11 copies a constant string into a variable of one character. The string's length follows the arguments.
var (
	dumpOneCharacter = lazy.Regexp(`^character\(kind=1\) scalar\.\d+;$`)
	dumpStringCall   = lazy.Regexp(`^(\w+)_f08ts \(.*?, (\d+)[,)]`)
)

// characterTypes are the types in C's descriptor for CHARACTER of kinds 1 and 4.
var characterTypes = []string{"261", "1029"}

// bufferScan follows the statements of a dump.
type bufferScan struct {
	file string
	line int

	components []string // the procedure's pointers to components
	changed    string   // the array whose address the latest statement has changed
	character  bool     // the argument is of that type
	faults     []string // of the arguments since the last call
	shortened  bool     // the next call gets a copy of one character

	errors []error
}

func (s *bufferScan) read(line string) {
	if strings.HasPrefix(line, "{") {
		s.components = nil
	}
	if position := dumpPosition().FindStringSubmatch(line); position != nil {
		number, _ := strconv.Atoi(position[2])
		if number != s.line {
			s.changed, s.faults = "", nil
		}
		s.file, s.line = position[1], number
	}
	statement := strings.TrimSpace(dumpPosition().ReplaceAllString(line, ""))
	if match := dumpSetsData().FindStringSubmatch(statement); match != nil {
		s.setData(match[1], match[2])
	} else if match := dumpSetsCFI().FindStringSubmatch(statement); match != nil && match[1] == "type" {
		s.character = slices.Contains(characterTypes, match[2])
	} else if match != nil {
		s.pass(match[2])
	} else if match := dumpCall().FindStringSubmatch(statement); match != nil {
		s.call(match[1])
	} else if dumpOneCharacter().MatchString(statement) {
		s.shortened = true
	} else if s.shortened && strings.Contains(statement, "&desc.") {
		s.passString(statement)
	}
}

func (s *bufferScan) setData(data, value string) {
	section := dumpSection().FindStringSubmatch(value)
	switch {
	case !strings.HasPrefix(data, "parm."):
		s.components = slices.DeleteFunc(s.components, func(each string) bool { return each == data })
		if dumpComponent().MatchString(value) {
			s.components = append(s.components, data)
			s.changed = data
		}
	case section != nil && slices.Contains(s.components, section[1]):
		// It finds the section's start as if the elements had no gaps between them.
		s.faults = append(s.faults, fmt.Sprintf("a section of %s, which points to components; "+
			"pass a section of the array itself, as in p(2:5)%%x", arrayName(section[1])))
	}
}

// pass checks the address in C's descriptor. For a component of a whole array, gfortran adds the
// offset to the address in the program's own descriptor, or for CHARACTER forgets the offset.
func (s *bufferScan) pass(data string) {
	name := arrayName(data)
	if name == "" || strings.HasPrefix(data, "parm.") {
		return
	}
	if data == s.changed || s.character && s.namesComponentOf(name) {
		s.faults = append(s.faults, fmt.Sprintf("a component of the whole of %s, which is allocatable or a pointer; "+
			"write %[1]s(:)%%x in place of %[1]s%%x, with a colon for each dimension", name))
	}
}

// namesComponentOf looks at the source near the current line, as a statement may be continued.
func (s *bufferScan) namesComponentOf(name string) bool {
	const reach = 8
	source, _ := os.ReadFile(s.file) // gfortran has just read it
	lines := strings.Split(string(source), "\n")
	end := min(s.line+reach, len(lines))
	near := strings.Join(lines[min(max(s.line-reach, 0), end):end], "\n")
	for _, match := range regexp.MustCompile(`(?i)\b`+name+`\s*%\s*(\w+)`).FindAllStringSubmatch(near, -1) {
		if !slices.Contains([]string{"len", "kind"}, strings.ToLower(match[1])) {
			return true
		}
	}
	return false
}

func (s *bufferScan) call(procedure string) {
	if name, ours := strings.CutSuffix(procedure, "_f08ts"); ours {
		for _, fault := range s.faults {
			s.errors = append(s.errors, fmt.Errorf("%s:%d: gfortran would give %s a wrong address for %s", s.file, s.line, name, fault))
		}
	}
	s.changed, s.faults = "", nil
}

func (s *bufferScan) passString(call string) {
	if match := dumpStringCall().FindStringSubmatch(call); match != nil && match[2] != "1" {
		s.errors = append(s.errors, fmt.Errorf("%s:%d: this gfortran would give %s only the first character of a constant string; "+
			"pass a variable, or use gfortran 12 or later", s.file, s.line, match[1]))
	}
	s.shortened = false
}

// arrayName returns the program's name for the array whose address is data, or "".
func arrayName(data string) string {
	if match := dumpName().FindStringSubmatch(data); match != nil {
		return match[1]
	}
	return ""
}
