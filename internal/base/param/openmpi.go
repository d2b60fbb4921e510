package param

import (
	"slices"
	"strings"
)

// This file says how to read settings that were written for Open MPI's parts.

// substitutes gives, by framework, a component of ours and those of Open MPI whose work it does. A list
// that asks for one of those gets ours too. A list that leaves one out keeps ours.
var substitutes = map[string]map[string]string{
	"accelerator": {"null": "rocm ze"},
	"btl":         {"sm": "smcuda", "tcp": "ofi portals4 scif uct udapl ugni usnic"},
	"coll":        {"basic": "accelerator acoll adapt cuda fca ftagree hcoll inter libnbc ml monitoring portals4 self sync ucc xhc"},
	"mtl":         {"ofi": "mxm portals4 psm psm2"},
	"osc":         {"pt2pt": "monitoring portals4 rdma ubcl ucx"},
	"plm":         {"ssh": "alps pals pbs tm"},
	"pml":         {"ob1": "bfo crcpw monitoring ubcl v yalla"},
}

// fallbacks gives the component of a framework that a list with ^ cannot leave out. Open MPI has others
// that would take over its work, and we do not.
var fallbacks = map[string]string{"osc": "pt2pt"}

// substitute returns the component that does the work of one of Open MPI's, or nil.
func (f *Framework) substitute(name string) *Component {
	for ours, theirs := range substitutes[f.Name] {
		if slices.Contains(strings.Fields(theirs), name) {
			return f.Component(ours)
		}
	}
	return nil
}

// verbosities are Open MPI's names for the levels of a verbose parameter.
var verbosities = map[string]string{
	"none": "-1", "error": "0", "component": "10", "warn": "20", "info": "40", "trace": "60", "debug": "80", "max": "100",
}

// translate returns the setting of ours that has the effect of s. We have one single-copy mechanism, cma.
func translate(s setting) setting {
	const singleCopy = "btl_sm_single_copy_mechanism"
	text := strings.ToLower(strings.TrimSpace(s.text))
	if level, named := verbosities[text]; named && strings.HasSuffix(s.name, "_base_verbose") {
		s.text = level
	}
	switch s.name {
	case singleCopy, "btl_vader_single_copy_mechanism":
		switch text {
		case "knem", "xpmem", "2":
			s.text = "cma"
		case "emulated", "3", "4":
			s.text = "none"
		}
	case "smsc":
		s.name, s.text = singleCopy, "cma"
		if list, exclude := strings.CutPrefix(text, "^"); text == "none" || exclude && slices.Contains(List(list), "cma") {
			s.text = "none"
		}
	}
	return s
}

// unsupported lists parameters that would change what a job does under Open MPI, and says what happens
// here. Setting one to anything but its default there gets a warning.
var unsupported = []struct{ names, instead string }{
	{"orte_enable_recovery prte_enable_recovery orte_max_restarts state_base_recoverable", "use mpirun --with-ft ulfm"},
	{"orte_allowed_exit_without_sync prte_allowed_exit_without_sync", "a rank that exits without MPI_Finalize ends the job"},
	{"mpi_abort_delay opal_abort_delay", "a rank that aborts exits at once; break on MPI_Abort in a debugger"},
	{"coll_sync_barrier_before coll_sync_barrier_after", "pml_base_unexpected_limit bounds what unreceived messages take"},
	{"mpi_preconnect_mpi mpi_preconnect_all", "set mpi_add_procs_cutoff above the job's size"},
	{"pml_monitoring_enable pml_monitoring_enable_output", "use mpirun --report"},
	{"mpi_show_handle_leaks mpi_show_mpi_alloc_mem_leaks", "use mpirun --check"},
	{"mpi_show_mca_params_file", "mpi_show_mca_params prints to standard error"},
	{"opal_set_max_sys_limits prte_set_max_sys_limits", "use ulimit in a wrapper script"},
	{"hwloc_base_mem_alloc_policy hwloc_default_mem_alloc_policy", "run the program under numactl"},
	{"orte_set_default_slots prte_set_default_slots", "give slots in the hostfile"},
	{"orte_xml_output orte_xml_file", "use mpirun --tag-output"},
	{"orte_xterm", "run the program under xterm -e"},
	{"orte_max_vm_size prte_max_vm_size", "name the hosts with mpirun --host"},
}

// insteadOf returns what to say of a setting that has no effect here, or "" if that cannot matter.
func insteadOf(s setting) string {
	text := strings.ToLower(strings.TrimSpace(s.text))
	value, err := parseBool(text)
	if err == nil && value.Number == 0 || slices.Contains([]string{"", "none", "-1", "cores"}, text) { // Open MPI's defaults
		return ""
	}
	for _, row := range unsupported {
		if slices.Contains(strings.Fields(row.names), s.name) {
			return row.instead
		}
	}
	return ""
}

// openMPIOnly lists frameworks and components of Open MPI whose names are a letter or two from
// ours. Their parameters are not misspellings.
var openMPIOnly = []string{
	"bml", "btl_ofi", "btl_smcuda", "btl_uct", "btl_ugni", "coll_cuda", "coll_han", "coll_hcoll", "coll_ml",
	"coll_self", "coll_sm", "coll_sync", "coll_ucc", "crs", "dl", "ess", "fbtl", "fcoll", "fs", "if", "io", "iof", "mca_base_verbose",
	"mtl", "oob", "op", "plm", "pmix", "pml_cm", "pml_ucx", "pml_v", "ptl", "ras", "rmaps", "rml", "rtc", "rte", "scoll", "smsc", "spml",
}
