"""Telling systemd how the daemon is doing."""

import logging
import os
import socket

log = logging.getLogger(__name__)


def notify(state: str) -> None:
    """Send a line of the sd_notify protocol, such as `READY=1`. Outside systemd this does nothing."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            # A supervisor that is not listening must not hold an issue up.
            sender.settimeout(2)
            try:
                sender.sendto(state.encode(), "\0" + address[1:] if address.startswith("@") else address)
            except OSError as error:
                log.warning("Cannot reach systemd: %s", error)
