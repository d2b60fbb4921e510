//go:build pmix && cgo

#include <dlfcn.h>
#include <pmix.h>
#include <stdlib.h>

#include "calls.h"

#define FUNCTIONS(F) F(Init) F(Finalize) F(Abort) F(Put) F(Commit) F(Fence) F(Get) F(Error_string)
#define DECLARE(name) static __typeof__(PMIx_##name) *name;
#define FIND(name) if (!(name = dlsym(library, "PMIx_" #name))) return dlerror();

FUNCTIONS(DECLARE)
static pmix_proc_t self;

const char *covey_pmix_load(void) {
    void *library = dlopen("libpmix.so.2", RTLD_NOW | RTLD_GLOBAL); /* its plug-ins look for its symbols */
    if (!library) return dlerror();
    FUNCTIONS(FIND)
    return NULL;
}

const char *covey_pmix_error(int status) { return Error_string(status); }

static pmix_proc_t proc(uint32_t rank) {
    pmix_proc_t p = self;
    p.rank = rank;
    return p;
}

int covey_pmix_init(uint32_t *rank, uint32_t *size) {
    int status = Init(&self, NULL, 0);
    if (status != PMIX_SUCCESS) return status;
    pmix_proc_t job = proc(PMIX_RANK_WILDCARD);
    pmix_value_t *value;
    if ((status = Get(&job, PMIX_JOB_SIZE, NULL, 0, &value)) != PMIX_SUCCESS) return status;
    *rank = self.rank;
    *size = value->data.uint32;
    free(value);
    return PMIX_SUCCESS;
}

const char *covey_pmix_namespace(void) { return self.nspace; }

int covey_pmix_put(const char *key, char *value) {
    return Put(PMIX_GLOBAL, key, &(pmix_value_t){.type = PMIX_STRING, .data.string = value});
}

int covey_pmix_get(uint32_t rank, const char *key, char **text) {
    /* The fence has brought every value to this host, so one that is not here is not to be waited for. */
    pmix_info_t at_once = {.key = PMIX_IMMEDIATE, .value = {.type = PMIX_BOOL, .data.flag = true}};
    pmix_proc_t peer = proc(rank);
    pmix_value_t *value;
    int status = Get(&peer, key, &at_once, 1, &value);
    if (status != PMIX_SUCCESS) return status == PMIX_ERR_NOT_FOUND ? PMIX_SUCCESS : status;
    if (value->type == PMIX_STRING) *text = value->data.string;
    free(value);
    return PMIX_SUCCESS;
}

int covey_pmix_fence(void) {
    pmix_info_t collect = {.key = PMIX_COLLECT_DATA, .value = {.type = PMIX_BOOL, .data.flag = true}};
    pmix_proc_t job = proc(PMIX_RANK_WILDCARD);
    int status = Commit();
    return status != PMIX_SUCCESS ? status : Fence(&job, 1, &collect, 1);
}

int covey_pmix_finalize(void) { return Finalize(NULL, 0); }

void covey_pmix_abort(int status) { Abort(status, "the job was aborted", NULL, 0); }
