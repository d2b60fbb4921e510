// Package dlopen loads components that are written in C against covey_mca.h, and gives them the
// interfaces of the packages under mpi/mca. It needs cgo and the build tag dlopen. Without them it
// finds the files, and says why it cannot load them.
package dlopen

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
)

// File is a library whose name is mca_FRAMEWORK_NAME.so.
type File struct{ Path, Framework, Name string }

// Find lists the libraries in a folder, by name.
func Find(folder string) ([]File, error) {
	entries, err := os.ReadDir(folder)
	var files []File
	for _, entry := range entries {
		stem, isLibrary := strings.CutSuffix(entry.Name(), ".so")
		if parts := strings.SplitN(stem, "_", 3); isLibrary && len(parts) == 3 && parts[0] == "mca" {
			path, err := filepath.Abs(filepath.Join(folder, entry.Name())) // dlopen would search for a bare name
			if err != nil {
				return nil, err
			}
			files = append(files, File{path, parts[1], parts[2]})
		}
	}
	return files, err
}

// ErrAbsent is why a build without this package's C loads nothing.
var ErrAbsent = errors.New("this program was built without dlopen (it needs cgo and -tags dlopen)")
