package core

// Context lets tests see the number under which this rank receives the messages of c.
func (c *Comm) Context() int { return c.p.Context.Index() }
