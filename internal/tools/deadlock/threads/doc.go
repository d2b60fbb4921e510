// Package threads tells whether the program's threads or goroutines that are not waiting in MPI
// could ever run again, or a signal handler could. Wherever it cannot tell, it says that they could.
// It is part of the base.
package threads
