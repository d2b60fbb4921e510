# shellcheck shell=dash
# Serves /srv/export over NFS on loopback. The argument is the folder of the unpacked server.
#
#   /srv/nfs4/0 to 2  mounts of version 4.1, each with a cache of its own, as three hosts have
#   /srv/nfs3/0 to 2  the same with version 3, and with locks that each mount keeps to itself
#   /srv/small        a mount of an export that holds 64 KiB
#   /srv/failing      a local file system that believes in more space than its disk has
PATH=$1/sbin:$1/usr/sbin:$PATH
for folder in /srv /var/lib /run; do mount -t tmpfs tmpfs $folder; done
mkdir -p /var/lib/nfs /srv/export /srv/small /srv/disk /srv/failing
touch /var/lib/nfs/etab /var/lib/nfs/rmtab
mount -t tmpfs export /srv/export
mkdir /srv/export/small
mount -t tmpfs -o size=64k small /srv/export/small
mount -t nfsd nfsd /proc/fs/nfsd

# Version 3 needs rpcbind, which needs a user that only its installation would have made.
{ cat /etc/passwd; echo _rpc:x:65533:65533::/:/bin/false; } >/run/passwd
mount --bind /run/passwd /etc/passwd
rpcbind

echo 0 >/proc/sys/fs/leases-enable # a delegation would keep the caches in step
echo 10 >/proc/fs/nfsd/nfsv4gracetime
echo 10 >/proc/fs/nfsd/nfsv4leasetime
exportfs -i -o rw,fsid=0,no_root_squash,insecure,no_subtree_check 127.0.0.1:/srv/export
exportfs -i -o rw,fsid=1,no_root_squash,insecure,no_subtree_check 127.0.0.1:/srv/export/small
rpc.mountd
rpc.nfsd --no-udp 4
echo Y >/proc/fs/lockd/nlm_end_grace # no client has locks to reclaim

# Attributes are trusted for longer than any test takes, so that none passes by being slow.
common=addr=127.0.0.1,nosharecache,actimeo=3600
for host in 0 1 2; do
    mkdir -p /srv/nfs4/$host /srv/nfs3/$host
    mount -i -t nfs4 -o $common,vers=4.1,clientaddr=127.0.0.1 127.0.0.1:/ /srv/nfs4/$host
    mount -i -t nfs -o $common,vers=3,nolock,proto=tcp 127.0.0.1:/srv/export /srv/nfs3/$host
done
mount -i -t nfs4 -o $common,vers=4.1,clientaddr=127.0.0.1 127.0.0.1:/small /srv/small

mount -t tmpfs -o size=1m disk /srv/disk
truncate -s 16m /srv/disk/image
mkfs.ext4 -q -O ^has_journal /srv/disk/image
mount -o loop /srv/disk/image /srv/failing
