#pragma once

/* Returns the line of Python that this thread is in, and stores the name of its file. It returns 0 if there is none. */
int covey_ask_python(char *file, int room) __attribute__((visibility("hidden")));
