/* libpmix, loaded at run time. Each function that returns an int returns a PMIx status. */
#include <stdint.h>

#pragma GCC visibility push(hidden)
const char *covey_pmix_load(void); /* returns why it could not, or NULL */
const char *covey_pmix_error(int status);
int covey_pmix_init(uint32_t *rank, uint32_t *size);
const char *covey_pmix_namespace(void);
int covey_pmix_put(const char *key, char *value);
int covey_pmix_get(uint32_t rank, const char *key, char **value); /* the caller frees the value, if any */
int covey_pmix_fence(void);
int covey_pmix_finalize(void);
void covey_pmix_abort(int status);
#pragma GCC visibility pop
