"""A script that runs once in a new network namespace, and hands the node that and some sockets made in it."""

import os
import socket
import sys

SOCKETS = 24

if __name__ == "__main__":
    made = [socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP) for _ in range(SOCKETS)]
    descriptors = [os.open("/proc/self/ns/net", os.O_RDONLY), *(each.fileno() for each in made)]
    socket.send_fds(socket.socket(fileno=sys.stdout.fileno()), [b"."], descriptors)
