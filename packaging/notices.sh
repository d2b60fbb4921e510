#!/bin/sh
# Prints the licences of Go and of the modules that are linked into Covey. The arguments are go's build flags.
set -eu
go=${GO:-go}
{
    echo "Go $($go env GOROOT)"
    $go list "$@" -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/covey ./libmpi/libcovey | sort -u
} | while read -r name folder; do
    printf '======== %s\n\n' "$name"
    find -L "$folder" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' -o -name PATENTS \) | sort | while read -r file; do
        cat "$file"
        echo
    done | grep '' || { echo "$name has no licence in $folder" >&2; exit 1; }
done
