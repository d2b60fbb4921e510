package request

// Watched is a Driver that wants to know when a caller can tell that the operation has completed,
// though it has not finished it: after a peek that says so, or from now on through a channel.
type Watched interface {
	Watched()
}

func (r *Request) watched() {
	driver := r.driver
	for {
		if w, ok := driver.(Watched); ok {
			w.Watched()
		}
		diverted, ok := driver.(interface{ Unwrap() Driver })
		if !ok {
			return
		}
		driver = diverted.Unwrap()
	}
}
