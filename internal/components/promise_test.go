package components_test

import (
	"bytes"
	"flag"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var record = flag.Bool("record", false, "write testdata/published.txt again")

// declarations returns what a Go file exports, without comments and bodies.
func declarations(t *testing.T, name string) string {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, name, nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	ast.FileExports(file)
	var text bytes.Buffer
	for _, d := range file.Decls {
		if f, ok := d.(*ast.FuncDecl); ok {
			f.Body = nil
			if f.Recv != nil && !ast.IsExported(strings.TrimPrefix(types.ExprString(f.Recv.List[0].Type), "*")) {
				continue
			}
		}
		if err := format.Node(&text, files, d); err != nil {
			t.Fatal(err)
		}
		text.WriteString("\n")
	}
	return text.String()
}

// Components outside the tree depend on these declarations. Record a change only if every component that
// compiled before still compiles, and every library that was built before still runs.
func TestPublishedInterfacesAreAsRecorded(t *testing.T) {
	header, err := os.ReadFile("dlopen/covey_mca.h")
	if err != nil {
		t.Fatal(err)
	}
	text := "== covey_mca.h\n" + regexp.MustCompile(`(?s)/\*.*?\*/`).ReplaceAllString(string(header), "")
	for _, pkg := range []string{"mca", "mca/btl", "mca/coll", "mca/mtl", "mca/mcatest"} {
		text += "== " + pkg + "\n"
		files, _ := filepath.Glob("../../mpi/" + pkg + "/*.go")
		for _, file := range files {
			if !strings.HasSuffix(file, "_test.go") {
				text += declarations(t, file)
			}
		}
	}
	var got []string
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 0 {
			got = append(got, strings.Join(words, " ")+"\n")
		}
	}
	const name = "testdata/published.txt"
	if *record {
		if err := os.WriteFile(name, []byte(strings.Join(got, "")), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	recorded, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	want := slices.Collect(strings.Lines(string(recorded)))
	for i := range max(len(got), len(want)) {
		if i >= len(got) || i >= len(want) || got[i] != want[i] {
			t.Fatalf("line %d of %s is no longer true: the interfaces now have %q", i+1, name, got[i:min(i+3, len(got))])
		}
	}
}
