#!/bin/sh
# link.sh FOLDER COMPONENT... runs in Covey's checkout. It writes a go.mod and an overlay into FOLDER, with
# which go build links the components into the C library and ompi_info. A component is the folder of
# a package, or PACKAGE@VERSION.
set -eu
go=${GO:-go} out=$1
shift
mkdir -p "$out"
cp go.mod go.sum "$out/"
modfile=-modfile=$out/go.mod
# Whichever version of Covey a component asks for, it gets this one.
$go mod edit "$modfile" -replace "$($go list -m)=$PWD"

echo 'package main' >"$out/imports.txt"
for component; do
    if [ -d "$component" ]; then
        module=$($go -C "$component" list -m -f '{{.Path}}')
        root=$($go -C "$component" list -m -f '{{.Dir}}')
        package=$($go -C "$component" list -e -f '{{.ImportPath}}' .)
        # A module whose path ends in /vN needs a version that starts so.
        major=$(echo "$module" | sed -n 's|.*/\(v[0-9][0-9]*\)$|\1|p')
        $go mod edit "$modfile" -require "$module@${major:-v0}.0.0" -replace "$module=$root"
        $go list "$modfile" -mod=mod -deps "$package" >/dev/null
    else
        case $component in
        ?*@?*) package=${component%@*} ;;
        *) echo "COMPONENTS names $component, which is neither a folder nor PACKAGE@VERSION" >&2 && exit 1 ;;
        esac
        $go get "$modfile" -- "$component"
    fi
    echo "import _ \"$package\"" >>"$out/imports.txt"
done
printf '{"Replace": {"libmpi/libcovey/linked.go": "%s", "cmd/covey/linked.go": "%s"}}\n' \
    "$out/imports.txt" "$out/imports.txt" >"$out/overlay.json"
