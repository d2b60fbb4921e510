package main

import "cmp"

// kind is what a parameter means.
type kind struct {
	c     string // its C type
	large string // its C type in a large-count twin, if that differs
	// check is the method of capi.call that checks and converts it when it is passed by value.
	check string
	// strict is the method to call in its place, for a kind that accepts fewer values.
	strict string
	// element is its Go type in C's memory, for an output or an array. A kind with a large form
	// has none: capi.call.sized and capi.call.numbers handle those.
	element string
	// domain names the functions that convert it for another ABI, after in_ and out_.
	domain string
	// role is "send" or "recv" for the buffer of a message, whose datatype is the next in the list.
	role          string
	isTag         bool
	readsError    bool // a status whose MPI_ERROR is an input; elsewhere that field may hold anything
	returnsBuffer bool // it points to where the call stores a buffer's address
	retained      bool // a Fortran variable whose address is used after the call returns
}

// handles lists the kinds of handle, with the word for each in function names.
var handles = []struct{ kind, c, word string }{
	{"comm", "Comm", "Comm"}, {"datatype", "Datatype", "Type"}, {"errhandler", "Errhandler", "Errhandler"},
	{"file", "File", "File"}, {"group", "Group", "Group"}, {"info", "Info", "Info"}, {"message", "Message", "Message"},
	{"op", "Op", "Op"}, {"request", "Request", "Request"}, {"session", "Session", "Session"}, {"win", "Win", "Win"},
}

var toolHandles = []string{"T_enum", "T_cvar_handle", "T_pvar_handle", "T_pvar_session", "T_event_registration", "T_event_instance"}

func builtInKinds() map[string]kind {
	kinds := map[string]kind{
		"void":       {c: "void"},
		"double":     {c: "double"},
		"ellipsis":   {c: "..."},
		"int":        {c: "int", check: "int", element: "int32"},
		"const_int":  {c: "const int", check: "int"},
		"fint":       {c: "MPI_Fint", check: "int", element: "int32"},
		"rank":       {c: "int", check: "int", element: "int32", domain: "rank"}, // the communicator checks ranks and tags
		"tag":        {c: "int", check: "int", isTag: true, domain: "tag"},
		"status_tag": {c: "int", check: "int", element: "int32", domain: "tag"},
		"count":      {c: "int", large: "MPI_Count", check: "count"},
		"stride":     {c: "int", large: "MPI_Count", check: "number"},
		"disp":       {c: "int", large: "MPI_Aint", check: "number"},
		"span":       {c: "MPI_Aint", large: "MPI_Count", check: "number"},
		"aint":       {c: "MPI_Aint", check: "number", element: "int"},
		"offset":     {c: "MPI_Offset", check: "number", element: "int64"},
		"view_disp":  {c: "MPI_Offset", check: "number", domain: "displacement"},
		"large":      {c: "MPI_Count", check: "number", element: "int64"},
		"ranges":     {c: "int %s[][3]", check: "ranges"},

		"retained_aint": {c: "MPI_Aint", check: "number", retained: true},

		"length":          {c: "int", check: "int", strict: "length"},
		"dimensions":      {c: "int", check: "int", strict: "dimensions"},
		"pointer_ref":     {c: "void *", check: "address", strict: "addressOutput"},
		"info_key":        {c: "const char *", check: "string", strict: "infoKey"},
		"port_name":       {c: "const char *", check: "string", strict: "portName"},
		"real_info":       {c: "MPI_Info", check: "info", strict: "realInfo"}, // it cannot be MPI_INFO_NULL
		"cart_comm":       {c: "MPI_Comm", check: "comm", strict: "cartComm"},
		"graph_comm":      {c: "MPI_Comm", check: "comm", strict: "graphComm"},
		"dist_graph_comm": {c: "MPI_Comm", check: "comm", strict: "distGraphComm"},

		// These four take the count and the datatype after them. A buffer is always checked; an
		// area only where the call finds that it matters on this rank.
		"sendbuf":  {c: "const void *", check: "sendBuffer", domain: "buffer", role: "send"},
		"recvbuf":  {c: "void *", check: "recvBuffer", domain: "buffer", role: "recv"},
		"sendarea": {c: "const void *", check: "area", domain: "buffer", role: "send"},
		"recvarea": {c: "void *", check: "area", domain: "buffer", role: "recv"},
		// These two take the counts, the displacements and the datatype or datatypes after them.
		"sendareas": {c: "const void *", check: "areas", domain: "buffer", role: "send"},
		"recvareas": {c: "void *", check: "areas", domain: "buffer", role: "recv"},
		// The buffers of a reduction share one count and one datatype.
		"operands": {c: "const void *", check: "address", domain: "buffer", role: "send"},
		"results":  {c: "void *", check: "address", domain: "buffer", role: "recv"},
		// The function itself checks these buffers.
		"in_bytes":   {c: "const void *", check: "address", domain: "buffer"},
		"out_bytes":  {c: "void *", check: "address", domain: "buffer"},
		"buffer_ref": {c: "void *", check: "address", strict: "addressOutput", domain: "buffer", returnsBuffer: true},

		// This one takes the displacement, the count and the datatype after it.
		"target": {c: "int", check: "target", domain: "rank"},

		"argv":         {c: "char **", check: "address"},
		"any_text":     {c: "char *", check: "address"}, // it may be null
		"location":     {c: "const void *", check: "address"},
		"pointer":      {c: "void *", check: "address"},
		"argv_ref":     {c: "char ***", check: "address"},
		"string":       {c: "const char *", check: "string"},
		"text":         {c: "char *", check: "text", element: "uintptr"},
		"root_string":  {c: "const char *", check: "address"}, // only the root's is read
		"status":       {c: "MPI_Status *", check: "status"},
		"statuses":     {c: "MPI_Status *", check: "statuses"},
		"real_status":  {c: "MPI_Status *", check: "realStatus"}, // it cannot be MPI_STATUS_IGNORE
		"const_status": {c: "const MPI_Status *", check: "realStatus"},
		"error_status": {c: "const MPI_Status *", check: "realStatus", readsError: true},

		"first_handler": {c: "MPI_Errhandler", check: "firstHandler"}, // of an object that the call makes
		"any_win":       {c: "MPI_Win", check: "handle"},
		"any_file":      {c: "MPI_File", check: "anyFile"}, // it may be MPI_FILE_NULL
		"win_op":        {c: "MPI_Op", check: "windowOp"},
		"any_group":     {c: "MPI_Group", check: "handle"},
		"any_comm":      {c: "MPI_Comm", check: "handle"},          // it need not be valid
		"any_datatype":  {c: "MPI_Datatype", check: "anyDatatype"}, // it need not be committed
		"type_or_null":  {c: "MPI_Datatype", check: "handle"},

		"T_cb_safety":     {c: "MPI_T_cb_safety", element: "int32", domain: "safety"},
		"T_source_order":  {c: "MPI_T_source_order", element: "int32", domain: "ordering"},
		"any_pvar_handle": {c: "MPI_T_pvar_handle", element: "handle", domain: "pvar"}, // it may be MPI_T_PVAR_ALL_HANDLES
	}
	for _, h := range handles {
		kinds[h.kind] = kind{c: "MPI_" + h.c, check: h.kind, element: "handle"}
	}
	for _, name := range toolHandles {
		kinds[name] = kind{c: "MPI_" + name, element: "handle"}
	}
	for _, d := range domains {
		kinds[d.name] = cmp.Or(kinds[d.name], kind{c: "int", check: "int", element: "int32", domain: d.name})
	}
	return kinds
}

// computedLengths gives the lengths of arrays that are no parameter, as C expressions for the
// translation of another ABI and for Fortran's wrappers.
var computedLengths = map[string]struct{ abi, fortran string }{
	"peers": {"peers(comm)", "count_peers(F2C(Comm, *comm))"},
	"peers_unless_in_place": {
		"(intptr_t)sendbuf == FOREIGN_IN_PLACE ? 0 : peers(comm)",
		"F_IS(IN_PLACE, sendbuf) ? 0 : count_peers(F2C(Comm, *comm))",
	},
	"out_neighbors": {"neighbors(comm, true)", "count_neighbors(F2C(Comm, *comm), true)"},
	"in_neighbors":  {"neighbors(comm, false)", "count_neighbors(F2C(Comm, *comm), false)"},
	"count_at_root": {abi: "is_root(root, comm) ? count : 0"},
}
