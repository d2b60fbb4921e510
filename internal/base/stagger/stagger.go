// Package stagger tries a peer's addresses one after another without waiting for each to fail, since an
// address may drop what is sent to it. RFC 8305 describes the method.
package stagger

import (
	"fmt"
	"time"
)

// headStart is how long an address is tried alone.
const headStart = 250 * time.Millisecond

// First returns the result of the first try that succeeds, or else failure followed by each try's error. A try can call
// extend for more time before the next one starts. Discard gets the results of tries that succeed too late.
func First[A, R any](addresses []A, failure error, try func(address A, extend func(time.Duration)) (R, error), discard func(R)) (R, error) {
	type attempt struct {
		result R
		err    error
	}
	ended, returned := make(chan attempt), make(chan struct{})
	defer close(returned)
	for started, failed := 0, 0; failed < len(addresses); {
		var next <-chan time.Time
		if started < len(addresses) {
			address, timer := addresses[started], time.NewTimer(headStart)
			started, next = started+1, timer.C
			go func() {
				result, err := try(address, func(d time.Duration) { timer.Reset(d) })
				select {
				case ended <- attempt{result, err}:
				case <-returned:
					if err == nil {
						discard(result)
					}
				}
			}()
		}
		select {
		case a := <-ended:
			if a.err == nil {
				return a.result, nil
			}
			failure, failed = fmt.Errorf("%w; %w", failure, a.err), failed+1
		case <-next:
		}
	}
	return *new(R), failure
}
