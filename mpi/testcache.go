package mpi

import (
	"os"
	"strings"
)

// preventTestCaching keeps go test from storing the result of a test that joins a job, which it
// would replay for another rank, or in a job of another size. It stores a result only if it can read
// the test's log of the variables and files used, so that log goes to the null device. To log a
// variable that differs between jobs would not do, since the log starts after TestMain.
func preventTestCaching() {
	for _, arg := range os.Args {
		if path, ok := strings.CutPrefix(arg, "-test.testlogfile="); ok {
			_ = os.Remove(path) // it exists only once the tests have started
			_ = os.Symlink(os.DevNull, path)
		}
	}
}
