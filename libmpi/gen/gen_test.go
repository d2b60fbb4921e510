package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestGeneratedFilesAreFresh(t *testing.T) {
	files, err := generate("..")
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range files {
		if got, err := os.ReadFile(filepath.Join("..", name)); err != nil || string(got) != want {
			t.Errorf("libmpi/%s is stale (%v): run go generate ./libmpi/gen", name, err)
		}
	}
}

func TestABadTableLineIsRefusedByName(t *testing.T) {
	for line, want := range map[string]string{
		"Send(comm":          `cannot read "Send(comm"`,
		"Send(comm) quickly": `"quickly" is not a known attribute`,
		"Send(comm, colour)": `"colour" is not a parameter of a known kind`,
	} {
		tables := &tables{kinds: builtInKinds()}
		if err := tables.functionReader(&tables.functions)(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", line, err)
		}
	}
}
