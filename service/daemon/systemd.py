"""Telling systemd how the daemon is doing."""

import os
import socket


def notify(state: str) -> None:
    """Send a line of the sd_notify protocol, such as `READY=1`. Outside systemd this does nothing."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.sendto(state.encode(), "\0" + address[1:] if address.startswith("@") else address)
