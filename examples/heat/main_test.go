package main

import (
	"bytes"
	"fmt"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/test/testenv"
	"github.com/covey-mpi/covey/mpi"
	"github.com/covey-mpi/covey/mpi/mpitest"
)

func TestEveryJobSizeDrawsTheSamePicture(t *testing.T) {
	var first []byte
	for _, ranks := range []int{1, 2, 5, 11} {
		path := filepath.Join(t.TempDir(), fmt.Sprint(ranks, ".png"))
		mpitest.Run(t, ranks, func(world *mpi.Comm) error { return run(world, 11, 20, path) })
		picture, err := os.ReadFile(path)
		if first == nil {
			first = picture
		}
		if err != nil || !bytes.Equal(picture, first) {
			t.Errorf("%d ranks drew another picture than 1 (%v)", ranks, err)
		}
	}
}

func TestRunsFromSourceUnderTheLauncher(t *testing.T) {
	path := filepath.Join(t.TempDir(), "heat.png")
	out := testenv.Run(t, "go", "run", "../../cmd/covey", "run", "-n", "4", ".", "-o", path)
	if !strings.Contains(out, "240 x 240 points and 4 ranks") {
		t.Errorf("it printed %q", out)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	picture, err := png.Decode(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	edge, _, _, _ := picture.At(0, 0).RGBA()
	if centre, _, _, _ := picture.At(120, 120).RGBA(); centre <= edge {
		t.Errorf("the centre has %d of red, and the cold corner %d", centre, edge)
	}
}
