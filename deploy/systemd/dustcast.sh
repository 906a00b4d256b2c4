#!/bin/sh
# Installed as /usr/local/bin/dustcast, this runs a command in the service's home and as its user,
# so that the daemon can go on writing to every file that the command makes.
exec sudo -u dustcast /opt/dustcast/bin/dustcast --home /var/lib/dustcast "$@"
