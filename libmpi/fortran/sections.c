/* Calls with array sections. Where it can, a derived datatype describes the section in place. */
#include "sections.h"

#include <stdio.h>
#include <string.h>

static ptrdiff_t count_along(const struct array *a, int d) { return a->dimensions[d].upper - a->dimensions[d].lower + 1; }

static ptrdiff_t step_along(const struct array *a, int d) { return a->dimensions[d].stride * (a->span ? a->span : (ptrdiff_t)a->element.size); }

/* Of a CLASS(*) array, only the span tells the size of an element. */
static ptrdiff_t element_size(const struct array *a) { return a->element.type == TYPE_VOID && a->span ? a->span : (ptrdiff_t)a->element.size; }

/* An empty array is contiguous. So is one of assumed size, whose last count is -1. */
bool contiguous(const struct array *a) {
    ptrdiff_t bytes = element_size(a);
    bool gaps = false;
    for (int d = 0; d < a->element.rank; d++) {
        ptrdiff_t count = count_along(a, d);
        if (count <= 0) return true;
        gaps |= count > 1 && step_along(a, d) != bytes;
        bytes *= count;
    }
    return !gaps || bytes == 0;
}

static struct section section_of(const struct array *a) {
    struct section s = {a->base, 1, element_size(a), {{element_size(a), 1}}};
    for (int d = 0; d < a->element.rank; d++) {
        ptrdiff_t count = count_along(a, d), step = step_along(a, d);
        s.bytes *= count;
        if (step == s.dimensions[s.rank - 1].count * s.dimensions[s.rank - 1].step) {
            s.dimensions[s.rank - 1].count *= count;
        } else if (count > 1) {
            s.dimensions[s.rank].count = count;
            s.dimensions[s.rank++].step = step;
        }
    }
    return s;
}

/* Returns the extent of a datatype if a whole number of them fill each run of the section, else 0. */
static MPI_Count tile(const struct section *s, MPI_Datatype datatype) {
    MPI_Count lower, extent, first, length;
    if (datatype == MPI_DATATYPE_NULL || PMPI_Type_get_extent_c(datatype, &lower, &extent) != MPI_SUCCESS) return 0;
    PMPI_Type_get_true_extent_c(datatype, &first, &length);
    return extent > 0 && first >= 0 && first + length <= extent && s->dimensions[0].count % extent == 0 ? extent : 0;
}

static void replace(MPI_Datatype *variable, MPI_Datatype value, MPI_Datatype programs) {
    if (*variable != programs) PMPI_Type_free(variable);
    *variable = value;
}

/* Returns the datatype of a section's first count tiles. They may end in the middle of a row, so
 * each dimension adds its full rows before the remainder from the dimensions below it. */
static MPI_Datatype describe(const struct section *s, MPI_Count count, MPI_Datatype datatype, MPI_Count extent) {
    MPI_Datatype row = datatype, remainder = datatype, next;
    for (int d = 0; d < s->rank; d++) {
        MPI_Count length = s->dimensions[d].count / (d ? 1 : extent), step = d ? s->dimensions[d].step : extent;
        MPI_Count full = d == s->rank - 1 ? count : count % length;
        count /= length;
        MPI_Datatype rows;
        PMPI_Type_create_hvector_c(full, 1, step, row, &rows);
        PMPI_Type_create_struct_c(d ? 2 : 1, (MPI_Count[]){1, 1}, (MPI_Count[]){0, full * step}, (MPI_Datatype[]){rows, remainder}, &next);
        PMPI_Type_free(&rows);
        replace(&remainder, next, datatype);
        PMPI_Type_create_hvector_c(length, 1, step, row, &next);
        replace(&row, next, datatype);
    }
    PMPI_Type_free(&row);
    PMPI_Type_commit(&remainder);
    return remainder;
}

struct call {
    const struct shape *shape;
    void *arguments[MOST_ARGUMENTS];
    struct copy *copies;
    struct stand_in {
        bool described;
        MPI_Fint datatype;
    } stand_ins[MOST_BUFFERS];
};

/* Only a new code can carry a message of its own. */
int raise_error(enum purpose on, const MPI_Fint *object, int class, const char *message) {
    int code = class;
    if (PMPI_Add_error_code(class, &code) == MPI_SUCCESS) PMPI_Add_error_string(code, message);
    switch (on) {
    case FOR_User: PMPI_Comm_call_errhandler(MPI_COMM_SELF, code); break;
    case FOR_Comm: PMPI_Comm_call_errhandler(F2C(Comm, *object), code); break;
    case FOR_Win: PMPI_Win_call_errhandler(F2C(Win, *object), code); break;
    case FOR_File: PMPI_File_call_errhandler(F2C(File, *object), code); break;
    case FOR_Session: PMPI_Session_call_errhandler(F2C(Session, *object), code); break;
    }
    return code;
}

static int refuse(const struct call *c, const struct buffer *b, int class, const char *why) {
    char message[MPI_MAX_ERROR_STRING];
    snprintf(message, sizeof message, "%s: %s is an array section that %s", c->shape->name, b->name, why);
    return raise_error(c->shape->on, c->arguments[c->shape->object], class, message);
}

/* Replaces a descriptor among the arguments with an address. */
static int prepare(struct call *c, const struct buffer *b, struct stand_in *stand_in) {
    static MPI_Fint one = 1;
    static MPI_Count large_one = 1;
    void **argument = &c->arguments[b->place];
    const struct array *array = *argument;
    *argument = array->base;
    if (b->role == AS_first || contiguous(array)) return MPI_SUCCESS;
    if (b->role == AS_kept || b->role == AS_attached) return refuse(c, b, MPI_ERR_BUFFER, "has gaps, and this call needs contiguous memory");

    struct section s = section_of(array);
    if (b->role == AS_whole) {
        MPI_Count count = c->shape->large ? *(MPI_Count *)argument[1] : *(MPI_Fint *)argument[1];
        if (count <= 0) return MPI_SUCCESS;
        MPI_Datatype datatype = F2C(Datatype, *(MPI_Fint *)argument[2]);
        MPI_Count extent = tile(&s, datatype);
        if (extent && count > (MPI_Count)s.bytes / extent) return refuse(c, b, MPI_ERR_COUNT, "has fewer elements than the count");
        if (extent) {
            *stand_in = (struct stand_in){.described = true, .datatype = C2F(Datatype, describe(&s, count, datatype, extent))};
            argument[1] = c->shape->large ? (void *)&large_one : &one;
            argument[2] = &stand_in->datatype;
            return MPI_SUCCESS;
        }
    }
    if (c->shape->outlasts && !c->shape->request)
        return refuse(c, b, MPI_ERR_BUFFER, "has gaps inside an element of the datatype, which this call cannot take");
    *argument = add_copy(&c->copies, &s, b->written);
    return MPI_SUCCESS;
}

/* Every argument is one word, and those past the target's last are harmless. */
typedef void any_procedure(void *, void *, void *, void *, void *, void *, void *, void *, void *, void *, void *, void *, void *, void *, void *, void *);

void call_with_sections(const struct shape *shape, procedure *target, int count, void *const *arguments) {
    struct call c = {.shape = shape};
    void **a = memcpy(c.arguments, arguments, count * sizeof *arguments);
    MPI_Fint *ierror = a[shape->ierror], *request = shape->request ? a[shape->request] : NULL, code = MPI_SUCCESS;
    a[shape->ierror] = &code;
    for (int i = 0; i < MOST_BUFFERS && shape->buffers[i].name && code == MPI_SUCCESS; i++) code = prepare(&c, &shape->buffers[i], &c.stand_ins[i]);
    if (code == MPI_SUCCESS)
        ((any_procedure *)target)(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12], a[13], a[14], a[15]);
    for (struct stand_in *s = c.stand_ins; s < c.stand_ins + MOST_BUFFERS; s++)
        if (s->described) PMPI_Type_free(&(MPI_Datatype){F2C(Datatype, s->datatype)});
    if (c.copies && request && code == MPI_SUCCESS) {
        covey_watch_request(*request, update_copies, c.copies);
    } else {
        update_copies(c.copies, COVEY_REQUEST_COMPLETED);
        update_copies(c.copies, COVEY_REQUEST_ENDED);
    }
    if (ierror) *ierror = code;
}
