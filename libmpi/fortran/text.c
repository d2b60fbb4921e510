/* Strings, and the calls whose lengths count C's final null. */
#include <string.h>

#include "fortran.h"

_Static_assert(LONGEST_TEXT >= MPI_MAX_LIBRARY_VERSION_STRING && LONGEST_TEXT > MPI_MAX_INFO_VAL, "an output would not fit");

char *c_string(struct text text) {
    while (text.length > 0 && text.start[text.length - 1] == ' ') text.length--;
    return memcpy(allocate(text.length + 1, 1), text.start, text.length);
}

char *c_word(struct text text) {
    while (text.length > 0 && *text.start == ' ') text = (struct text){text.start + 1, text.length - 1};
    return c_string(text);
}

void set_text(struct text text, const char *string) {
    size_t length = strnlen(string, text.length);
    memcpy(text.start, string, length);
    memset(text.start + length, ' ', text.length - length);
}

/* Returns C's room for a string of this length. Zero asks only for the length, and less is refused. */
static int with_null(int length) { return length <= 0 ? length : length < LONGEST_TEXT ? length + 1 : LONGEST_TEXT; }

static void finish(struct text text, const char *string, int *length, int needed) {
    if (*length > 0) set_text(text, string);
    *length = needed - 1;
}

int fortran_Info_get(CALL(Info_get), MPI_Info info, const char *key, int valuelen, struct text value, int *flag) {
    char string[LONGEST_TEXT];
    int code = call(info, key, valuelen < LONGEST_TEXT ? valuelen : LONGEST_TEXT - 1, string, flag);
    if (code == MPI_SUCCESS && *flag) set_text(value, string);
    return code;
}

int fortran_Info_get_string(CALL(Info_get_string), MPI_Info info, const char *key, int *buflen, struct text value, int *flag) {
    char string[LONGEST_TEXT];
    int room = with_null(*buflen);
    int code = call(info, key, &room, string, flag);
    if (code == MPI_SUCCESS && *flag) finish(value, string, buflen, room);
    return code;
}

int fortran_Session_get_nth_pset(CALL(Session_get_nth_pset), MPI_Session session, MPI_Info info, int n, int *length, struct text pset) {
    char string[LONGEST_TEXT];
    int room = with_null(*length);
    int code = call(session, info, n, &room, string);
    if (code == MPI_SUCCESS) finish(pset, string, length, room);
    return code;
}
