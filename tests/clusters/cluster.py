"""Two hosts made of namespaces, joined by one cable and to nothing else.

Each has its own name, network, clock, process ids, /run, /dev/shm and local disk, and its own FUSE
mount of one shared folder. A host's daemons end with its first process, which ends with this one.
"""

import contextlib
import os
import shlex
import shutil
import subprocess
import time
from pathlib import Path
from typing import Callable, Optional

import pytest

from support.paths import ROOT
from support.process import Command, Environment, Process, Result, Word, run

JOB = ROOT / "tests" / "e2e" / "programs" / "bad_day.c"
SEARCH_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
ADDRESSES = {"alpha": "10.77.0.1", "beta": "10.77.0.2"}
CLOCK_AHEAD_S = {"alpha": 0, "beta": 86_400}


def require(*programs: str) -> None:
    missing = [name for name in programs if not shutil.which(name, path=SEARCH_PATH)]
    if missing:
        pytest.skip(f"not installed: {', '.join(missing)}")


def wait_for(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.1)


class Host:
    def __init__(self, name: str, folder: Path) -> None:
        self.name = name
        self._folder = folder
        self._unshare = subprocess.Popen(
            ["unshare", "--net", "--uts", "--ipc", "--mount", "--pid", "--time", "--monotonic",
             str(CLOCK_AHEAD_S[name]), "--mount-proc", "--kill-child",
             "bash", "-c", "echo up; read"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._unshare.stdout
        if self._unshare.stdout.readline() != b"up\n":
            pytest.skip("this kernel or container does not allow the namespaces")
        task = Path(f"/proc/{self._unshare.pid}/task/{self._unshare.pid}")
        self.first_pid = int((task / "children").read_text())

    def close(self) -> None:
        self._unshare.communicate()

    def _inside(self, command: Command, cwd: Optional[Path]) -> list[Word]:
        return ["nsenter", "--target", self.first_pid, "--net", "--uts", "--ipc", "--mount",
                "--pid", "--time", "env", "--chdir", cwd or self._folder, *command]

    def start(self, *command: Word, cwd: Optional[Path] = None,
              env: Optional[Environment] = None) -> Process:
        return Process(self._inside(command, cwd), env={
            "PATH": SEARCH_PATH, "SLURM_CONF": str(self._folder / "slurm.conf"),
            "HOME": str(self._folder), **(env or {})})

    def run(self, *command: Word, cwd: Optional[Path] = None,
            env: Optional[Environment] = None) -> Result:
        with self.start(*command, cwd=cwd, env=env) as process:
            return process.wait(60)

    def hangs_at_its_end(self, *command: Word) -> bool:
        """Whether any of 30 runs of JOB on four ranks does its work and then fails to end."""
        for _ in range(30):
            with self.start(*command) as process:
                process.wait_for_output("ready", 4)
                try:
                    process.wait(20)
                except AssertionError:
                    return True
        return False

    def shell(self, script: str) -> None:
        self.run("sh", "-ec", script).expect(0)


class Cluster(contextlib.ExitStack):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self.shared = folder / "shared"
        self.local = folder / "local"
        self.ssh = folder / "ssh"  # the client, with this cluster's settings
        self.hosts: list[Host] = []

    def boot(self) -> None:
        if os.geteuid() != 0 or not os.path.exists("/dev/fuse"):
            pytest.skip("making hosts needs root and /dev/fuse")
        require("unshare", "nsenter", "ip", "bindfs", "sshd", "ssh", "ssh-keygen")
        for name in ("server", "shared", "local"):
            (self.folder / name).mkdir()
        names = {"localhost": "127.0.0.1", **ADDRESSES}
        self._write("hosts", *(f"{address} {name}" for name, address in names.items()))
        self._write("nsswitch.conf", "passwd: files", "group: files", "hosts: files")
        self._configure_ssh()
        for name in ADDRESSES:
            self.hosts.append(self.enter_context(contextlib.closing(Host(name, self.folder))))
        alpha, beta = self.hosts
        run(["nsenter", "--target", alpha.first_pid, "--net", "ip", "link", "add", "eth0", "type",
             "veth", "peer", "name", "eth0", "netns", beta.first_pid],
            env={"PATH": SEARCH_PATH}).expect(0)
        for host in self.hosts:
            host.shell(f"""
                hostname {host.name}
                mount -t sysfs none /sys
                mount --bind hosts /etc/hosts
                mount --bind nsswitch.conf /etc/nsswitch.conf
                for place in /run /dev/shm local; do mount -t tmpfs none $place; done
                bindfs -o attr_timeout=0,entry_timeout=0 server shared
                ip address add {ADDRESSES[host.name]}/24 dev eth0
                ip link set lo up
                ip link set eth0 up
                mkdir /run/sshd
                /usr/sbin/sshd -f "$PWD/sshd_config"
                """)
        wait_for(lambda: all(host.run("cat", "/sys/class/net/eth0/operstate").stdout == "up\n"
                             for host in self.hosts), "the network")
        wait_for(lambda: alpha.run(self.ssh, "beta", "true").returncode == 0, "sshd")

    def _write(self, name: str, *lines: str) -> Path:
        (self.folder / name).write_text("".join(f"{line}\n" for line in lines))
        return self.folder / name

    def _configure_ssh(self) -> None:
        for key in ("host_key", "user_key"):
            run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.folder / key]).expect(0)
        self._write("sshd_config", f"HostKey {self.folder}/host_key",
                    f"AuthorizedKeysFile {self.folder}/user_key.pub", "StrictModes no",
                    "PasswordAuthentication no", "UsePAM no", f"SetEnv HOME={self.folder}")
        self._write("known_hosts", "* " + (self.folder / "host_key.pub").read_text())
        settings = self._write("ssh_config", f"IdentityFile {self.folder}/user_key",
                               f"UserKnownHostsFile {self.folder}/known_hosts", "BatchMode yes",
                               "IdentityAgent none", "KexAlgorithms curve25519-sha256")
        self._write("ssh", "#!/bin/sh",
                    f'exec /usr/bin/ssh -F {shlex.quote(str(settings))} "$@"').chmod(0o755)

    def start_slurm(self) -> None:
        require("munged", "slurmctld", "slurmd", "srun", "sbatch")
        (self.folder / "munge.key").write_bytes(os.urandom(128))
        (self.folder / "munge.key").chmod(0o600)
        self._write(
            "slurm.conf", "ClusterName=test", "SlurmctldHost=alpha", "SlurmUser=root",
            "StateSaveLocation=/run/slurm-state", "SlurmdSpoolDir=/dev/shm/slurm-spool",
            f"SlurmctldLogFile={self.folder}/slurmctld.log",
            f"SlurmdLogFile={self.folder}/slurmd-%n.log", f"TmpFS={self.local}",
            "ProctrackType=proctrack/linuxproc", "TaskPlugin=task/none", "MailProg=/bin/true",
            "SlurmdParameters=config_overrides", "ReturnToService=2", "KillWait=10",
            "MessageTimeout=60", "SchedulerParameters=batch_sched_delay=0",
            "JobAcctGatherType=jobacct_gather/linux", "JobAcctGatherParams=OverMemoryKill",
            "SelectTypeParameters=CR_Memory", "JobAcctGatherFrequency=task=1",
            "NodeName=alpha,beta CPUs=2 RealMemory=4000",
            "PartitionName=all Nodes=ALL Default=YES")
        self._write("cgroup.conf", "CgroupPlugin=cgroup/v1")  # v2 would ask systemd for a scope
        for host in self.hosts:
            # With no cgroup file system in sight, slurmd cannot change the machine's.
            host.shell("""
                mount -t tmpfs none /sys/fs/cgroup
                mkdir /run/munge /run/slurm-state
                munged --force --key-file "$PWD/munge.key" --log-file /run/munge/log \\
                    --seed-file /run/munge/seed
                """)
        self.hosts[0].shell("slurmctld")
        for host in self.hosts:
            host.shell(f"slurmd || ! cat slurmd-{host.name}.log")
        wait_for(lambda: self.hosts[0].run("sinfo", "-h", "-o", "%D %T").stdout == "2 idle\n",
                 "Slurm's nodes")
