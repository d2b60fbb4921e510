//go:build linux && !portable

package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/test/testenv"
)

const module = "github.com/covey-mpi/covey"

// publish commits the checkout, as it is now, to a new repository.
func publish(t *testing.T) (url string) {
	git, repository := testenv.Program(t, "git", "git"), t.TempDir()
	for _, command := range []string{"init -q -b main", "add -A", "-c user.name=test -c user.email=test@localhost commit -q -m Test"} {
		cmd := testenv.Command(t, git, strings.Fields(command)...)
		cmd.Dir = testenv.Root(t)
		cmd.Env = append(cmd.Env, "GIT_DIR="+repository, "GIT_WORK_TREE="+cmd.Dir, "GIT_CONFIG_GLOBAL=/dev/null")
		testenv.Output(t, cmd)
	}
	return "file://" + repository
}

// It runs the README's own commands on the README's own program. Other modules come from those
// already downloaded, and git may read only files, so nothing reaches the network.
func TestReadmesGoProgramRunsWithCoveyFromAGitURL(t *testing.T) {
	testenv.Slow(t, "it compiles Covey again")
	t.Parallel()
	readme, err := os.ReadFile("../../README.md")
	if err != nil {
		t.Fatal(err)
	}
	program := regexp.MustCompile("(?s)```go\n(.*?)```").FindSubmatch(readme)
	commands := regexp.MustCompile(`(?m)^    git config .*\n(    .*\n)+`).Find(readme)
	if program == nil || commands == nil {
		t.Fatal("the README lacks the program or the commands")
	}
	home, project := t.TempDir(), t.TempDir()
	if err := os.WriteFile(filepath.Join(project, "main.go"), program[1], 0o644); err != nil {
		t.Fatal(err)
	}
	settings, err := goSettings()
	if err != nil {
		t.Fatal(err)
	}
	cache, modules, _ := strings.Cut(strings.TrimSpace(string(settings)), "\n")
	shell := testenv.Command(t, "sh", "-ec", string(commands))
	shell.Dir = project
	shell.Env = append(shell.Env, "URL="+publish(t), "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_GLOBAL="+home+"/.gitconfig",
		"GOENV="+home+"/goenv", "GOPRIVATE=", "GONOPROXY=", "GOPROXY=file://"+modules+"/cache/download", "GOSUMDB=off",
		"GOCACHE="+cache, "GOMODCACHE="+home+"/modules", "GOFLAGS=-modcacherw -buildvcs=false", "CGO_ENABLED=0",
		"GOBIN="+home+"/bin", "PATH="+home+"/bin:"+os.Getenv("PATH"))
	out := testenv.Output(t, shell)
	ranks := regexp.MustCompile(`(?m)^rank \d has 6$`).FindAllString(out, -1)
	if slices.Sort(ranks); len(slices.Compact(ranks)) != 4 {
		t.Errorf("it printed:\n%s", out)
	}
	if built := testenv.Run(t, "go", "version", "-m", home+"/bin/covey"); !strings.Contains(built, "mod\t"+module+"\tv0.0.0-") {
		t.Errorf("covey is not from the repository:\n%s", built)
	}
}
