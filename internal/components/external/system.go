//go:build linux && !portable

package external

func (t *transport) watch() error { return t.env.Engine.Watch(t.properties.Descriptor) }
func (t *transport) unwatch()     { t.env.Engine.Unwatch(t.properties.Descriptor) }
