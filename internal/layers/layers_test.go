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
	"accelerator mtl btl",
	"errs request group topo datatype op",
	"pml osc coll",
	"core",
	"check mpiio",
	"components localjob",
	"mpi libmpi",
	"cmd examples",
}

const (
	base = "dpm exactgob finding fpenv mca progress shm pmi hwtopo bytepool simd site survey threads observe trace version testenv"
	// tools stand on the base alone, and only programs use them.
	tools = "launch info wrapper"
	// components are known only to the list of components.
	components = "accelerator/cuda btl/smcuda btl/self btl/sm btl/tcp btl/openib mtl/ofi mtl/ucx pml/cm pml/ob1 coll/basic coll/han coll/sm coll/tuned osc/sm osc/pt2pt"
	// forTests stay out of the product.
	forTests = "testenv localjob btl/btltest mpi/mpitest"
)

func within(pkg, names string) bool {
	return slices.ContainsFunc(strings.Fields(names), func(name string) bool { return strings.HasPrefix(pkg+"/", name+"/") })
}

func layerOf(pkg string) int {
	return slices.IndexFunc(layers, func(names string) bool { return within(pkg, names) })
}

// objection says why one package may not import another, or returns "".
func objection(from, to string) string {
	switch {
	case within(to, forTests) && !within(from, forTests):
		return "it is for tests"
	case within(from, tools):
		if !within(to, base) && !within(to, strings.Split(from, "/")[0]) {
			return "tools stand on the base alone"
		}
	case within(to, tools):
		if !within(from, "cmd") {
			return "only programs use the tools"
		}
	case layerOf(to) > layerOf(from):
		return "it is in a higher layer"
	case within(to, components) && from != "components" && !within(to, from):
		return "only the list of components may name one"
	case within(from, "mpi") && within(to, "libmpi"), within(from, "libmpi") && within(to, "mpi"):
		return "neither API uses the other"
	case within(from, "examples") && !within(to, "mpi examples"):
		return "examples use only what users can"
	}
	return ""
}

func TestImportsGoDownward(t *testing.T) {
	tree, imports := os.DirFS("../.."), 0
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			if err == nil && entry.IsDir() && slices.Contains([]string{".git", "testdata", "build"}, entry.Name()) {
				return fs.SkipDir
			}
			return err
		}
		from := strings.TrimPrefix(path.Dir(name), "internal/")
		if layerOf(from) < 0 && !within(from, tools) {
			t.Errorf("%s has no layer", from)
			return fs.SkipDir
		}
		file, err := parser.ParseFile(token.NewFileSet(), "../../"+name, nil, parser.ImportsOnly)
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
