package launch

import (
	"slices"
	"strings"

	"github.com/covey-mpi/covey/internal/base/param"
)

// Completion is what a shell may offer for a word.
type Completion struct {
	Kind  string   // "files", "folders" or "programs", which the shell finds, or "words"
	Words []string // for the last kind: each a word, and perhaps a tab and its help
}

// Offer completes a word from candidates, in the form of Completion.Words.
func Offer(word string, candidates []string) Completion {
	return Completion{"words", slices.DeleteFunc(slices.Clone(candidates), func(c string) bool { return !strings.HasPrefix(c, word) })}
}

// after puts text that was already typed before each word.
func (c Completion) after(typed string) Completion {
	for i := range c.Words {
		c.Words[i] = typed + c.Words[i]
	}
	return c
}

// Complete completes the last of mpirun's arguments, which may be empty.
func Complete(args []string, frameworks []*param.Framework) Completion {
	args, word := args[:len(args)-1], args[len(args)-1]
	for len(args) > 0 {
		if !strings.HasPrefix(args[0], "-") || args[0] == "--" {
			end := slices.Index(args, ":")
			if end < 0 {
				return Completion{Kind: "files"} // a program's own argument
			}
			args = args[end+1:]
			continue
		}
		f, given := splitFlag(args[0])
		given = append(given, args[1:]...)
		if len(given) < len(f.operands) {
			return f.complete(given, word, frameworks)
		}
		args = given[len(f.operands):]
	}
	if !strings.HasPrefix(word, "-") {
		return Completion{Kind: "programs"}
	}
	if f, given := splitFlag(word); len(given) > 0 && len(f.operands) > 0 {
		return f.complete(nil, given[0], frameworks).after(strings.TrimSuffix(word, given[0]))
	}
	var names []string
	for _, f := range mainFlags {
		for _, name := range f.names {
			names = append(names, name+"\t"+f.help)
		}
	}
	return Offer(word, names)
}

// splitFlag returns the flag that a word names, if any, and the value after its "=", if any.
func splitFlag(word string) (flag, []string) {
	parts := strings.SplitN(strings.TrimLeft(word, "-"), "=", 2)
	f, _ := lookup(parts[0])
	return f, parts[1:]
}

// complete completes the operand that follows those given.
func (f flag) complete(given []string, word string, frameworks []*param.Framework) Completion {
	switch operand := f.operands[len(given)]; {
	case strings.HasPrefix(operand, "FILE"):
		return Completion{Kind: "files"}
	case strings.HasPrefix(operand, "DIR"):
		return Completion{Kind: "folders"}
	case f.names[0] != "--mca":
		return Offer(word, f.choices)
	case len(given) > 0:
		return completeValue(given[0], word, frameworks)
	}
	var names []string
	for _, entry := range param.Entries(frameworks) {
		if !entry.DefaultOnly {
			names = append(names, entry.Name+"\t"+entry.Help)
		}
	}
	return Offer(word, names)
}

func completeValue(name, word string, frameworks []*param.Framework) Completion {
	var values []string
	for _, f := range frameworks {
		for _, c := range f.Components {
			if f.Name == name {
				values = append(values, c.Name)
			}
		}
	}
	for _, entry := range param.Entries(frameworks) {
		if entry.Name == name {
			values = append(values, entry.Words()...)
		}
	}
	last := strings.LastIndexAny(word, ",^") + 1 // in a list of components
	return Offer(word[last:], values).after(word[:last])
}
