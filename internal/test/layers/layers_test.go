// Package layers holds the import graph to the design: a package imports only from its own layer
// and those below.
package layers

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/covey-mpi/covey/"

// layers lists the packages from the bottom up, without "internal/". A name includes the packages under it.
var layers = []string{
	base,
	"mca/rcache mca/accelerator mca/mtl mca/btl mca/bml",
	"data",
	"mca/pml mca/osc mca/coll",
	"core",
	"dpm rma mpiio tools tools/deadlock/agent tools/trace/monitoring",
	"components test",
	"mpi libmpi mpi/mca/mcatest",
	"cmd examples",
}

const (
	base = "base rte tools/check/finding tools/deadlock tools/trace test/testenv components/registry mpi/mca"
	// launcher stands on the base alone, and only programs use it.
	launcher = "launch"
	// forTests stay out of the product.
	forTests = "test mca/btl/btltest mpi/mpitest mpi/mca/mcatest"
)

// isComponent reports whether a package is in a framework's folder without being a part of the framework.
func isComponent(pkg string) bool {
	shared := "mca/btl/btltest mca/coll/algorithm mca/coll/rules mca/mtl/native"
	return within(pkg, "mca") && strings.Count(pkg, "/") >= 2 && !within(pkg, shared)
}

func within(pkg, names string) bool {
	return slices.ContainsFunc(strings.Fields(names), func(name string) bool { return strings.HasPrefix(pkg+"/", name+"/") })
}

// layerOf returns the layer that lists the longest prefix of a package's path, or -1.
func layerOf(pkg string) int {
	for ; pkg != "."; pkg = path.Dir(pkg) {
		if i := slices.IndexFunc(layers, func(names string) bool { return slices.Contains(strings.Fields(names), pkg) }); i >= 0 {
			return i
		}
	}
	return -1
}

// objection says why one package may not import another, or returns "".
func objection(from, to string) string {
	switch {
	case within(to, forTests) && !within(from, forTests):
		return "it is for tests"
	case within(from, launcher):
		if layerOf(to) > 0 {
			return "the launcher stands on the base alone"
		}
	case within(to, launcher):
		if !within(from, "cmd") {
			return "only programs use the launcher"
		}
	case layerOf(to) > layerOf(from):
		return "it is in a higher layer"
	case isComponent(to) && from != "components" && !within(to, from):
		return "only the list of components may name one"
	case within(from, "mpi") && within(to, "libmpi"), within(from, "libmpi") && within(to, "mpi"):
		return "neither API uses the other"
	case within(from, "examples") && !within(to, "mpi examples"):
		return "examples use only what users can"
	}
	return ""
}

func TestImportsGoDownward(t *testing.T) {
	tree, imports := os.DirFS("../../.."), 0
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			if err == nil && entry.IsDir() && slices.Contains([]string{".git", "testdata", "build"}, entry.Name()) {
				return fs.SkipDir
			}
			return err
		}
		from := strings.TrimPrefix(path.Dir(name), "internal/")
		if layerOf(from) < 0 && !within(from, launcher) {
			t.Errorf("%s has no layer", from)
			return fs.SkipDir
		}
		file, err := parser.ParseFile(token.NewFileSet(), "../../../"+name, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			if to, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module); ours {
				imports++
				if why := objection(from, strings.TrimPrefix(to, "internal/")); why != "" {
					t.Errorf("%s imports %s: %s", name, to, why)
				}
			}
		}
		return nil
	})
	if err != nil || imports == 0 {
		t.Fatalf("found %d imports: %v", imports, err)
	}
}
