//go:build linux && !portable

package main

import (
	"embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/launch"
)

// The scripts know no flag. They give a line to "covey --complete", and offer what it prints.
//
//go:embed completion
var completionScripts embed.FS

const completeFlag = "--complete"

func printCompletionScript(args []string) error {
	script, err := completionScripts.ReadFile("completion/covey." + strings.Join(args, " "))
	if err != nil {
		return errors.New("completion takes the name of a shell: bash or zsh")
	}
	_, err = os.Stdout.Write(script)
	return err
}

// printCompletions prints a kind and then the words, for a line that ends at the cursor.
func printCompletions(line string, frameworks []*param.Framework) {
	c := complete(line, frameworks)
	fmt.Println(strings.Join(append([]string{c.Kind}, c.Words...), "\n"))
}

func complete(line string, frameworks []*param.Framework) launch.Completion {
	// With the mark, a line that ends in a space has an empty last word. If a quote is still open, there are no words.
	const mark = "\x00"
	words, _ := param.SplitWords(line + mark)
	if len(words) < 2 || !strings.HasSuffix(words[len(words)-1], mark) {
		return launch.Completion{Kind: "files"}
	}
	words[len(words)-1] = strings.TrimSuffix(words[len(words)-1], mark)
	command, ok := commandNamed(filepath.Base(words[0]))
	args := words[1:]
	if !ok && len(args) == 1 {
		return launch.Offer(args[0], commandsInUsage())
	}
	if !ok {
		command, args = args[0], args[1:]
	}
	if command != "run" {
		return launch.Completion{Kind: "files"}
	}
	return launch.Complete(args, frameworks)
}

func commandsInUsage() (list []string) {
	for _, row := range regexp.MustCompile(`(?m)^  ([a-z]+(?:, [a-z]+)*).*?\s\s+(.*)`).FindAllStringSubmatch(usage, -1) {
		for name := range strings.SplitSeq(row[1], ", ") {
			list = append(list, name+"\t"+row[2])
		}
	}
	return list
}
