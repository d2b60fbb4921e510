//go:build cuda && cgo

package accelerator

// BuiltWithCUDA says whether the cuda component can run in this build.
const BuiltWithCUDA = true
