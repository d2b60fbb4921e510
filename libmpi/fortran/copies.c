/* Packed copies of the array sections that no datatype can describe, such as those of a reduction. */
#include <string.h>

#include "sections.h"

struct copy {
    struct section section;
    char *data;
    /* What the data was at the start, if the call may write. Only bytes that differ go back,
     * because the program, or another request, may be using the rest of the section. */
    char *original;
    struct copy *next; /* of the same call */
};

static void give_back(char *run, const char *data, const char *original, size_t length) {
    for (size_t i = 0; i < length; i++)
        if (data[i] != original[i]) run[i] = data[i];
}

/* Moves the part of a section at an address, whose packed form starts at an offset, and returns its end. */
static size_t move(struct copy *c, bool back, int dimension, char *address, size_t offset) {
    ptrdiff_t count = c->section.dimensions[dimension].count, step = c->section.dimensions[dimension].step;
    if (dimension > 0) {
        for (ptrdiff_t i = 0; i < count; i++) offset = move(c, back, dimension - 1, address + i * step, offset);
        return offset;
    }
    if (back) give_back(address, c->data + offset, c->original + offset, count);
    else memcpy(c->data + offset, address, count);
    return offset + count;
}

static void copy_in(struct copy *c) {
    move(c, false, c->section.rank - 1, c->section.base, 0);
    if (c->original) memcpy(c->original, c->data, c->section.bytes);
}

void *add_copy(struct copy **copies, const struct section *section, bool written) {
    struct copy *c = allocate(1, sizeof *c);
    c->section = *section;
    c->data = allocate(written ? 2 : 1, section->bytes);
    c->original = written ? c->data + section->bytes : NULL;
    c->next = *copies;
    *copies = c;
    copy_in(c);
    return c->data;
}

void update_copies(void *copies, enum covey_request_event event) {
    for (struct copy *c = copies, *next; c; c = next) {
        next = c->next;
        switch (event) {
        case COVEY_REQUEST_STARTS:
            copy_in(c);
            break;
        case COVEY_REQUEST_COMPLETED:
            if (c->original) move(c, true, c->section.rank - 1, c->section.base, 0);
            break;
        case COVEY_REQUEST_ENDED:
            free(c->data);
            free(c);
            break;
        }
    }
}
