package btl

// DeviceFetcher is an Endpoint that is a Fetcher of GPU memory, and of no other. Its slices hold
// device addresses, which the processor must not touch.
type DeviceFetcher interface {
	Fetcher
	// Packets returns the endpoint that it passes packets to, which a caller may use directly.
	Packets() Endpoint
}
