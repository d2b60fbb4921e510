package pml

// Wrapper is a Module that stands in front of another, as a tool that watches messages does.
type Wrapper interface {
	Unwrap() Module
}

// As returns the outermost of m and the modules behind it that is a T.
func As[T any](m Module) (T, bool) {
	for {
		found, ok := m.(T)
		wrapper, wraps := m.(Wrapper)
		if ok || !wraps {
			return found, ok
		}
		m = wrapper.Unwrap()
	}
}
