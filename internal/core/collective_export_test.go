package core

import "reflect"

// HasCollectiveState lets tests see whether the coll framework has allocated anything for c.
func (c *Comm) HasCollectiveState() bool {
	state := reflect.ValueOf(&c.coll).Elem()
	return !state.FieldByName("cache").IsZero() || !state.FieldByName("persistent").IsZero()
}
