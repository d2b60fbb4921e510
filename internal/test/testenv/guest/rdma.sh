# shellcheck shell=dash
# Makes a Soft-RoCE device on an interface that leads nowhere.
ip link add d0 type dummy
ip address add 192.0.2.1/24 dev d0
ip link set d0 up
rdma link add rxe0 type rxe netdev d0
