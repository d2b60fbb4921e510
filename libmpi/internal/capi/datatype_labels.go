package capi

func (*call) mpiTypeSetName(t *dataType, name string) error { return t.setName(name) }

func (c *call) mpiTypeGetName(h handle, out text, length *int32) error {
	if h == abiDatatypeNull {
		return store(length, out.set(typeNames[h], abiMaxObjectName))
	}
	if t := c.anyDatatypeAt(0, h); t != nil {
		return t.getName(out, length)
	}
	return c.err
}

func (t *dataType) owner() owner { return owner{tagDatatype, t.handle, &t.labels} }
