// Package version holds Covey's release number. It imports nothing.
package version

// Number is the release, as major.minor.patch.
const Number = "0.2.0"
