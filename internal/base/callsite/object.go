package callsite

import (
	"debug/dwarf"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/ianlancetaylor/demangle"
)

// Mapping is the part of the process's memory that holds an address.
type Mapping struct {
	Path    string // of its file, or ""
	Offset  uint64 // of the address in that
	Private bool

	Start, End uint64
}

// MappingOf returns the zero Mapping if it finds none.
func MappingOf(address uint64) Mapping {
	maps, _ := os.ReadFile("/proc/self/maps")
	hex := func(text string) uint64 {
		n, _ := strconv.ParseUint(text, 16, 64) // the kernel wrote it
		return n
	}
	for line := range strings.Lines(string(maps)) {
		start, rest, _ := strings.Cut(line, "-")
		if end, rest, _ := strings.Cut(rest, " "); hex(start) <= address && address < hex(end) {
			fields := strings.Fields(rest)
			m := Mapping{Offset: hex(fields[1]) + address - hex(start), Private: strings.HasSuffix(fields[0], "p"), Start: hex(start), End: hex(end)}
			if slash := strings.IndexByte(rest, '/'); slash >= 0 {
				m.Path = strings.TrimSuffix(rest[slash:], "\n")
			}
			return m
		}
	}
	return Mapping{}
}

// Place is the text of a position, or the offset in an ELF file to which a call returns.
type Place struct {
	Text, Object string `json:",omitempty"`
	Offset       uint64 `json:",omitempty"`
}

func locate(address uintptr) Place {
	m := MappingOf(uint64(address))
	if m.Path == "" {
		return Place{Text: fmt.Sprintf("%#x", address)}
	}
	return Place{Object: m.Path, Offset: m.Offset}
}

// described holds the text of each place. Its lock also keeps two files from being read at once.
var described = struct {
	sync.Mutex
	texts map[Place]string
}{texts: map[Place]string{}}

// String returns the text of the place, as [Site.Where] describes it.
func (p Place) String() string {
	if p.Object == "" {
		return p.Text
	}
	described.Lock()
	defer described.Unlock()
	if described.texts[p] == "" {
		described.texts[p] = describe(p.Object, p.Offset)
	}
	return described.texts[p]
}

func describe(path string, offset uint64) string {
	file, err := elf.Open(path)
	if err != nil {
		return fmt.Sprintf("%s+%#x", filepath.Base(path), offset)
	}
	defer file.Close()
	after := linked(file, offset)
	if entry, ok := lineOf(file, after-1); ok {
		return Position(entry.File.Name, entry.Line)
	}
	for _, table := range []func() ([]elf.Symbol, error){file.Symbols, file.DynamicSymbols} {
		symbols, _ := table() // a stripped file has none
		for _, s := range symbols {
			if elf.ST_TYPE(s.Info) == elf.STT_FUNC && after-1-s.Value < s.Size {
				return fmt.Sprintf("%s+%#x", demangle.Filter(s.Name, demangle.NoParams, demangle.NoTemplateParams, demangle.NoClones), after-s.Value)
			}
		}
	}
	return fmt.Sprintf("%s+%#x", filepath.Base(path), after)
}

// linked returns the address that the linker gave to an offset in the file.
func linked(file *elf.File, offset uint64) uint64 {
	for _, p := range file.Progs {
		if p.Type == elf.PT_LOAD && offset-p.Off < p.Filesz {
			return p.Vaddr + offset - p.Off
		}
	}
	return offset
}

func lineOf(file *elf.File, address uint64) (entry dwarf.LineEntry, ok bool) {
	data, err := file.DWARF()
	if err != nil {
		return entry, false
	}
	unit, err := data.Reader().SeekPC(address)
	if err != nil {
		return entry, false
	}
	lines, err := data.LineReader(unit)
	if err != nil || lines == nil {
		return entry, false
	}
	// A unit's sequences come in any order, which LineReader.SeekPC does not allow for.
	entry.EndSequence = true
	for next := entry; lines.Next(&next) == nil; entry = next {
		if !entry.EndSequence && entry.Address <= address && address < next.Address {
			return entry, entry.File != nil && entry.Line > 0
		}
	}
	return entry, false
}
