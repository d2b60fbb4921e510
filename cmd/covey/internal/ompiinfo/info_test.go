package ompiinfo_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/covey-mpi/covey/cmd/covey/internal/ompiinfo"
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/components"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"ompi_info": func() {
		load := func(environ []string) []*param.Framework { return components.Load(environ).Frameworks() }
		config := ompiinfo.Config{Frameworks: load, Prefix: os.Getenv("WORK"), Environ: os.Environ()}
		if err := ompiinfo.Main(os.Args[1:], config, os.Stdout, os.Stderr); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}})
}

func TestTranscripts(t *testing.T) { testscript.Run(t, testscript.Params{Dir: "testdata"}) }

func TestEveryParameterIsWellDescribed(t *testing.T) {
	r, err := param.Load(components.All().Frameworks(), nil)
	if err != nil {
		t.Fatal(err)
	}
	seen := map[string]bool{}
	for _, e := range r.Entries() {
		prefix := e.Framework + "_" + e.Component + "_"
		if e.Component == "base" {
			prefix = e.Framework
		}
		if !strings.HasPrefix(e.Name, prefix) || e.Level < param.UserBasic || e.Level > param.DevAll || !strings.HasSuffix(e.Help, ".") {
			t.Errorf("%s needs a name that starts with %s, a level, and help in sentences", e.Name, prefix)
		}
		for _, synonym := range append([]param.Synonym{{Name: e.Name}}, e.Synonyms...) {
			if seen[synonym.Name] {
				t.Errorf("two parameters are named %s", synonym.Name)
			}
			seen[synonym.Name] = true
		}
	}
}
