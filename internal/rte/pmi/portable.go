//go:build !linux || portable

package pmi

import "os"

// awaitReader cannot see into a pipe.
func awaitReader(*os.File) {}

// hasExited cannot tell, since a connection does not show its process.
func hasExited(int) bool { return false }
