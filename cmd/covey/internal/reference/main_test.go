package main

import (
	"testing"

	"github.com/covey-mpi/covey/internal/base/param"
)

func TestEachParameterIsOneRowWhateverItsText(t *testing.T) {
	got := page([]*param.Framework{
		{Name: "z", Params: []*param.Param{{Name: "z_fact", Type: param.Bool, Default: "true", DefaultOnly: true, Level: 1, Help: "A fact."}}},
		{Name: "a", Components: []*param.Component{{Name: "b", Params: []*param.Param{
			{Name: "a_b_text", Type: param.String, Default: "x|y", Level: 2, Help: "A <name>|*.", Synonyms: []param.Synonym{{Name: "old", Deprecated: true}, {Name: "other"}}},
			{Name: "a_b_size", Type: param.Size, Default: "4k", Min: 1, Max: 8192, Level: 5, Help: "Bytes."},
			{Name: "a_b_way", Type: param.Enum, Default: "up", Choices: []string{"up", "down"}, Level: 9, Help: "The way."},
		}}}},
	})
	const head = "| Parameter | Default | Level | Meaning |\n|---|---|--:|---|\n"
	want := opening + "\n## a\n\nComponents: `b`.\n\n" + head +
		"| `a_b_text` | `x\\|y` | 2 | A \\<name>\\|\\*. Also named `other`. |\n" +
		"| `a_b_size` | `4k` | 5 | Bytes. From 1 to 8192. |\n" +
		"| `a_b_way` | `up` | 9 | The way. One of `up`, `down`. |\n" +
		"\n## z\n\n" + head + "| `z_fact` | set by the build | 1 | A fact. |\n"
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}
