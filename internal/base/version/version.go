// Package version holds Covey's release number. It imports nothing.
package version

// Number is the release, as major.minor.patch.
const Number = "0.2.0"

// The releases that Covey stands in for. Programs such as Spack and MPI.jl choose an ABI by these
// names, and libraries such as PETSc compare the numbers with those that they were built with.
const (
	OpenMPI = "4.1.8"
	MPICH   = "5.0.0"
)
