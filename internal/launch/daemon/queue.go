package daemon

import "sync"

// queue is a channel without a limit, for one reader.
type queue[T any] struct {
	mu    sync.Mutex // guards items
	items []T
	ready chan struct{} // gets a value after a put
}

func newQueue[T any]() *queue[T] { return &queue[T]{ready: make(chan struct{}, 1)} }

func (q *queue[T]) put(item T) {
	q.mu.Lock()
	q.items = append(q.items, item)
	q.mu.Unlock()
	select {
	case q.ready <- struct{}{}:
	default:
	}
}

// take returns all items. The reader calls it when ready.
func (q *queue[T]) take() (items []T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	items, q.items = q.items, nil
	return items
}
