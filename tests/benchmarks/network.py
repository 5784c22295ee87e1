"""A private network of Linux namespaces, in which every packet takes 2 ms.

Each host has a TUN device, and a thread of this process carries the packets between them. Unlike
`tc netem`, that needs no module which a kernel may lack. TCP still sees the delay, and loses its
packets when a link is down. The network has no route to the machine's own interfaces.

Run as a script, this file is a TCP relay: python network.py FROM_HOST TO_HOST PORT
"""

import asyncio
import fcntl
import os
import select
import socket
import struct
import subprocess
import sys
import threading
import time
from collections import deque
from contextlib import suppress

DELAY_SECONDS = 0.002
# Large packets keep the work of carrying them small.
PACKET_BYTES = 65_000
# From linux/if_tun.h: the request that makes a device, and the flags for bare IP packets.
TUNSETIFF = 0x400454CA
IFF_TUN_NO_PI = 0x1001
# Where an IPv4 packet has the address that it goes to.
DESTINATION = slice(16, 20)
_INSIDE = "DISTEMBED_IN_PRIVATE_NETWORK"


def enter_private_namespaces():
    """Start this program again in namespaces of its own.

    It is the first process there, so the kernel ends all others when it ends, and their devices and
    mounts go with them.
    """
    if os.environ.get(_INSIDE) and os.getpid() == 1:
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        return
    os.environ[_INSIDE] = "1"
    unshare = ["unshare", "--net", "--pid", "--mount-proc", "--fork", "--kill-child"]
    os.execvp("unshare", [*unshare, *sys.orig_argv])


class Network:
    """Carries packets between hosts. `address` is that of this process."""

    def __init__(self):
        self._devices = {}
        self.carried_bytes = 0
        self.address = self._connect(None)
        threading.Thread(target=self._carry, daemon=True).start()

    def add_host(self, folder):
        """Return a host that sees an empty disk of its own at `folder`."""
        script = 'mount -t tmpfs none "$0" && ip link set lo up && echo && exec sleep infinity'
        command = ["unshare", "--net", "--mount", "sh", "-c", script, folder]
        keeper = subprocess.Popen(command, stdout=subprocess.PIPE)
        assert keeper.stdout.readline(), "The namespaces could not be made."
        host = Host(keeper.pid, folder)
        host.address = self._connect(host)
        return host

    def _connect(self, host):
        number = len(self._devices) + 1
        name = f"link{number}"
        address = f"10.77.0.{number}"
        device = os.open("/dev/net/tun", os.O_RDWR)
        fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH22x", name.encode(), IFF_TUN_NO_PI))
        within = []
        if host:
            subprocess.run(["ip", "link", "set", name, "netns", str(host.pid)], check=True)
            host.link = name
            within = host.within
        for arguments in (
            f"address add {address}/24 dev {name}",
            f"link set {name} mtu {PACKET_BYTES} up",
        ):
            subprocess.run([*within, "ip", *arguments.split()], check=True)
        self._devices = {**self._devices, socket.inet_aton(address): device}
        return address

    def _carry(self):
        under_way = deque()
        while True:
            wait = max(under_way[0][0] - time.monotonic(), 0) if under_way else 0.1
            readable, _, _ = select.select(self._devices.values(), [], [], wait)
            for device in readable:
                packet = os.read(device, PACKET_BYTES)
                under_way.append((time.monotonic() + DELAY_SECONDS, packet))
            while under_way and under_way[0][0] <= time.monotonic():
                _, packet = under_way.popleft()
                # A packet for no host, or for one whose link is down, is lost.
                with suppress(KeyError, OSError):
                    self.carried_bytes += os.write(self._devices[packet[DESTINATION]], packet)


class Host:
    """A network namespace and a mount namespace. `within` is a command that runs another there."""

    def __init__(self, pid, folder):
        self.pid = pid
        self.address = None
        self.link = None
        self.within = ["nsenter", f"--target={pid}", "--net", "--mount"]
        self.within += ["env", f"--chdir={folder}", f"TMPDIR={folder}"]

    def set_link(self, state):
        subprocess.run([*self.within, "ip", "link", "set", self.link, state], check=True)


def start_relay(source, target, port, within=()):
    """Pass connections to a port of the address `source` on to the same port of `target`."""
    command = [*within, sys.executable, "-I", "-S", __file__, source, target, str(port)]
    relay = subprocess.Popen(command, stdout=subprocess.PIPE)
    assert relay.stdout.readline(), "The relay did not start."


async def _relay(source, target, port):
    async def copy(reader, writer):
        with suppress(OSError):
            while True:
                data = await reader.read(1 << 20)
                if not data:
                    break
                writer.write(data)
                await writer.drain()
        writer.close()

    async def connect(reader, writer):
        try:
            far_reader, far_writer = await asyncio.open_connection(target, port)
        except OSError:
            writer.close()
            return
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    server = await asyncio.start_server(connect, source, port)
    print("listening", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(_relay(*sys.argv[1:]))
