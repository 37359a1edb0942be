"""Hosts for a test: network namespaces on a bridge, or loopback where there can be none."""

import subprocess
from dataclasses import dataclass


@dataclass
class Host:
    ip: str
    interface: str
    # Runs a command on it.
    prefix: tuple = ()

    def run(self, script):
        subprocess.run([*self.prefix, "sh", "-ec", script], check=True)


class Namespaces:
    """`hub`, which has the bridge, and `hosts` behind it. None can reach anything else."""

    def __init__(self, count):
        self._holders = []
        self.hub = Host(
            "10.77.0.1", "bridge0", self._hold(["unshare", "--user", "--map-root-user"])
        )
        self.hub.run("ip link add name bridge0 type bridge")
        self._raise(self.hub, "hub")
        self.hosts = []
        for number in range(count):
            host = Host(f"10.77.0.{number + 2}", "eth0", self._hold([*self.hub.prefix, "unshare"]))
            self.hub.run(f"""
                ip link add name port{number} type veth peer name eth0 netns {self._holders[-1].pid}
                ip link set port{number} master bridge0 up""")
            self._raise(host, f"host{number}")
            self.hosts.append(host)

    @staticmethod
    def possible():
        probe = "unshare --user --map-root-user --net ip link add name a0 type veth peer name b0"
        return subprocess.run(probe.split(), capture_output=True).returncode == 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for holder in self._holders:
            holder.communicate()

    def _hold(self, unshare):
        command = [*unshare, "--net", "--uts", "sh", "-c", "echo; exec cat"]
        holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._holders.append(holder)
        assert holder.stdout.readline()
        return (
            "nsenter",
            f"--target={holder.pid}",
            "--user",
            "--net",
            "--uts",
            "--preserve-credentials",
        )

    @staticmethod
    def _raise(host, name):
        host.run(f"""
            hostname {name}
            ip link set lo up
            ip address add {host.ip}/24 dev {host.interface}
            ip link set {host.interface} up""")
