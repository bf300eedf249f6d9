"""A script that runs in a network namespace. To each byte that names a family it answers with a socket or an errno."""

import socket

if __name__ == "__main__":
    line = socket.socket(fileno=0)
    while family := line.recv(1):
        try:
            made = socket.socket(family[0])
        except OSError as error:
            line.send(bytes([error.errno or 1]))
        else:
            with made:
                socket.send_fds(line, [b"\0"], [made.fileno()])
