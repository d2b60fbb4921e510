module example.com/components

go 1.26.0

require github.com/covey-mpi/covey v0.0.0

require (
	github.com/agnivade/levenshtein v1.2.1 // indirect
	github.com/ianlancetaylor/demangle v0.0.0-20260724033716-83e58baca724 // indirect
	github.com/kballard/go-shellquote v0.0.0-20180428030007-95032a82bc51 // indirect
	golang.org/x/sys v0.50.0 // indirect
	golang.org/x/text v0.44.0 // indirect
)

// A module of your own leaves this out, and requires a release.
replace github.com/covey-mpi/covey => ../../..
