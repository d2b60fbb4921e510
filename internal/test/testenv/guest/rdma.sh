# shellcheck shell=dash
# Makes two Soft-RoCE devices, on interfaces that drop what they are given. rxe0 still reaches itself.
# nowhere0 is active and reaches nothing, since its own address is taken for that of an absent neighbour.
ip link add d1 up type dummy
ip address add 198.51.100.1/24 dev d1
ip route delete local 198.51.100.1 table local
ip neighbour add 198.51.100.1 lladdr 2:0:0:0:0:2 dev d1
rdma link add nowhere0 type rxe netdev d1
ip link add d0 up type dummy
ip address add 192.0.2.1/24 dev d0
rdma link add rxe0 type rxe netdev d0
