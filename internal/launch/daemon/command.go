package daemon

import "errors"

// Command is a rank's request to mpirun, which answers with an Outcome.
type Command struct {
	ID   int
	Data []byte
}

// Outcome is the result of a command, or why it failed.
type Outcome struct {
	ID            int
	Value, Reason string
}

func (r relay) Command(data []byte) ([]byte, error) {
	outcome := make(chan Outcome, 1)
	r.Do(func() {
		r.lastID++
		r.commands[r.lastID] = outcome
		r.route(Message{From: r.self, To: Head, Body: Command{r.lastID, data}})
	})
	o := <-outcome
	if o.Reason != "" {
		return nil, errors.New(o.Reason)
	}
	return []byte(o.Value), nil
}

// Aside runs work on a goroutine of its own, and then on the daemon's the function that it
// returns. Run does not return in between.
func (d *Daemon) Aside(work func() (then func())) {
	d.asides++
	go func() {
		then := work()
		d.Do(func() {
			d.asides--
			then()
		})
	}()
}
