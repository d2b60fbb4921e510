module example.com/components

go 1.26.0

require github.com/covey-mpi/covey v0.0.0

require (
	github.com/agnivade/levenshtein v1.2.1 // indirect
	github.com/google/shlex v0.0.0-20191202100458-e7afc7fbc510 // indirect
	golang.org/x/sys v0.50.0 // indirect
	golang.org/x/text v0.44.0 // indirect
)

// A module of your own leaves this out, and requires a release.
replace github.com/covey-mpi/covey => ../../..
