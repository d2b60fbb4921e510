package ob1

// A process that exits must not look to its peers like one that has crashed.
//
// Within a job, the launcher's last fence sees to that. A rank whose sessions have all ended may exit
// without the fence, so it sends kindMayExit first, and kindResumed if it uses MPI again.
//
// Between jobs there is a handshake. A rank that finalizes sends kindShutdown once all its messages
// have gone, and the peer answers with the same at once. Each side then fails the other with
// bml.ErrFinalized, which ends the receives that still wait for it.

func (m *module) WarnOfExit(may bool) {
	news := kindResumed
	if may {
		news = kindMayExit
	}
	for _, p := range m.peers {
		if p != nil && p.warned != may {
			p.warned = may
			m.control(p, news.header())
		}
	}
}

func (m *module) Leave() {
	for _, proc := range m.table.Joined() {
		p := m.peer(proc)
		p.closing = true
		m.postpone(p)
	}
	// A peer that has been disconnected may yet hold a communicator that this rank has freed. It is
	// told, but nothing waits for its answer.
	for _, p := range m.everyPeer() {
		if p != nil && m.table.External(p.proc) && !p.closing && p.err == nil && p.endpoint != nil {
			p.sentShutdown = p.endpoint.Send(kindShutdown.header(), nil)
		}
	}
}

func (m *module) onShutdown(p *peer) {
	p.closing, p.gotShutdown, p.record.Finalizing = true, true, true
	if m.connect(p) {
		m.shutDown(p)
	}
	if p.err == nil {
		m.postpone(p)
	}
}

// shutDown takes the handshake with a connected peer as far as it can go.
func (m *module) shutDown(p *peer) {
	if !p.sentShutdown && (p.gotShutdown || m.quiet(p)) {
		p.sentShutdown = p.endpoint.Send(kindShutdown.header(), nil)
	}
	if p.sentShutdown && p.gotShutdown {
		m.table.Fail(p.proc, nil)
	}
}

// quiet reports whether nothing is on its way to or from p.
func (m *module) quiet(p *peer) bool {
	for o := range m.eachTransfer {
		if o.peer == p {
			return false
		}
	}
	return !p.hasDeferred()
}
