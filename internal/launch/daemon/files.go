package daemon

import (
	"slices"

	"github.com/covey-mpi/covey/internal/rte/ports"
)

// A link's encoder keeps room for its longest message. So the programs and files of a Launch go ahead of it in
// pieces, and a daemon's memory for them does not grow with its children.

// launchFiles is those parts of a Launch.
type launchFiles struct {
	Images [][]byte // by app
	Files  map[string][]byte
}

// filesPiece is a part of an encoded launchFiles.
type filesPiece struct{ Data []byte }

// splitFiles returns a Launch without its programs and files, and the pieces that carry them.
func splitFiles(l Launch) (Launch, [][]byte) {
	if len(l.Files) == 0 && !slices.ContainsFunc(l.Apps, func(a App) bool { return a.Image != nil }) {
		return l, nil
	}
	files := launchFiles{Files: l.Files}
	l.Apps, l.Files = slices.Clone(l.Apps), nil
	for i := range l.Apps {
		files.Images, l.Apps[i].Image = append(files.Images, l.Apps[i].Image), nil
	}
	return l, slices.Collect(slices.Chunk(ports.Encode(files), 256<<10))
}

// joinFiles is the inverse of splitFiles.
func joinFiles(l Launch, pieces [][]byte) (Launch, error) {
	if pieces == nil {
		return l, nil
	}
	var files launchFiles
	err := ports.Decode(slices.Concat(pieces...), &files)
	l.Apps, l.Files = slices.Clone(l.Apps), files.Files
	for i, image := range files.Images {
		if len(image) > 0 {
			l.Apps[i].Image = image
		}
	}
	return l, err
}
