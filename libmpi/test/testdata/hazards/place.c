/* Prints the address of the core, and checks that the addresses above it have been given back. */
#include "check.h"

int main(void) {
    unsigned long address, pages;
    char line[4200];
    start();
    FILE *maps = fopen("/proc/self/maps", "r"), *sizes = fopen("/proc/self/statm", "r");
    while (fgets(line, sizeof line, maps) && !strstr(line, "/libcovey.so")) continue;
    CHECK(sscanf(line, "%lx", &address) == 1 && fscanf(sizes, "%lu", &pages) == 1);
    CHECK(pages < (1ull << 40) / getpagesize());
    printf("%lu\n", address);
    return finish();
}
