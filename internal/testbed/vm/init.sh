#!/bin/busybox sh
# The guest's first process: run the test's script, and send /out back through the second serial port.
/bin/busybox --install -s /bin
export PATH=/bin
mkdir -p /proc /sys /dev /tmp /out
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
cd /out
sh -e /script && tar -cz . | base64 >/dev/ttyS1
poweroff -f
