#!/bin/busybox sh
# shellcheck shell=dash
# The guest's first process. It mounts the host's files, and then runs each script whose name it reads.
set -e
/bin/busybox --install -s /bin
mount -t devtmpfs dev /dev
mkdir /host
for module in /modules/*; do insmod "$module"; done
mount -t 9p -o ro,cache=loose,msize=512000 host /host
mount -t 9p -o msize=512000 scripts /host/mnt
mount -t proc proc /host/proc
mount -t sysfs sysfs /host/sys
mount -t devtmpfs dev /host/dev
mkdir /host/dev/shm
mount -t tmpfs shm /host/dev/shm
export PATH=/usr/bin:/usr/sbin:/bin:/sbin TMPDIR=/dev/shm HOME=/dev/shm
ip link set lo up
ulimit -l unlimited
set +e
echo 0 >/host/mnt/boot.status
while read -r name; do
    (
        chroot /host /bin/sh "/mnt/$name" >"/host/mnt/$name.output" 2>&1
        echo $? >"/host/mnt/$name.status"
    ) &
done
