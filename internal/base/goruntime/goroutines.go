package goruntime

import (
	"runtime"
	"slices"
	"strings"
)

// State says what can make a goroutine run.
type State int

// The states.
const (
	Active    State = iota // it runs, or waits for the clock, the network, the kernel or something unknown
	OnChannel              // only another goroutine or a timer can wake it
	OnLock                 // likewise, but it waits on a mutex, a condition, a WaitGroup or an iterator
)

// states has the beginnings of the words that runtime.Stack prints for them.
var states = map[string]State{
	"chan receive": OnChannel, "chan send": OnChannel, "select": OnChannel,
	"sync.": OnLock, "semacquire": OnLock, "coroutine": OnLock,
}

// Goroutine describes one goroutine.
type Goroutine struct {
	State State
	// Status is the runtime's words for what it does, such as "chan receive".
	Status string
	// Functions names those that it is in, innermost first, and then the one that started it.
	Functions []string
	// Places has the file and line of each, such as "/src/main.go:12".
	Places []string
}

// Origin returns the function that started the goroutine, or that WaitGroup.Go was given for it.
func (g Goroutine) Origin() string {
	for _, name := range slices.Backward(g.Functions) {
		if !strings.HasPrefix(name, "sync.") {
			return name
		}
	}
	return ""
}

// maxStacks bounds the text of all stacks.
const maxStacks = 64 << 20

// Goroutines stops the world to describe all goroutines at one instant, the caller first. It leaves
// out the runtime's own, and returns nil if there are too many.
func Goroutines() (all []Goroutine) {
	for size := 64 << 10; size <= maxStacks && all == nil; size *= 4 {
		text := make([]byte, size)
		if n := runtime.Stack(text, true); n < size {
			for stack := range strings.SplitSeq(string(text[:n]), "\n\n") {
				all = append(all, parseStack(stack))
			}
		}
	}
	return all
}

// parseStack reads "goroutine 7 [chan receive]:", then lines such as "main.f(0x1)" and "created by
// main.g in goroutine 1". Each of those is followed by an indented line with its file.
func parseStack(stack string) (g Goroutine) {
	heading, frames, _ := strings.Cut(stack, "\n")
	_, words, _ := strings.Cut(heading, " [")
	g.Status = words[:max(strings.IndexAny(words, ",]"), 0)]
	for prefix, state := range states {
		if strings.HasPrefix(words, prefix) {
			g.State = state
		}
	}
	for line := range strings.SplitSeq(frames, "\n") {
		if creator, ok := strings.CutPrefix(line, "created by "); ok {
			name, _, _ := strings.Cut(creator, " ")
			g.Functions = append(g.Functions, name)
		} else if arguments := strings.LastIndexByte(line, '('); arguments > 0 && line[0] != '\t' {
			g.Functions = append(g.Functions, line[:arguments])
		} else if place, ok := strings.CutPrefix(line, "\t"); ok {
			place, _, _ = strings.Cut(place, " +0x")
			g.Places = append(g.Places, place)
		}
	}
	return g
}
