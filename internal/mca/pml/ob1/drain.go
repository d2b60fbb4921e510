package ob1

func (m *module) WarnOfExit() {
	for _, p := range m.peers {
		if p != nil && !p.warned {
			p.warned = true
			m.control(p, kindMayExit.header())
		}
	}
}

func (m *module) Drained() bool { return m.transports.Drained() }
