"""A real Nomad in development mode, on loopback."""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx2

from tests.support import pinned
from tests.support.stack import SCRIPTS, Stack
from tests.support.waiting import free_port, wait_for

JOB_FILE = Path(__file__).parents[2] / "docs" / "truss-runner.nomad.hcl"
CLOUDS = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"


class Nomad:
    def __init__(self, machine):
        ports = {name: free_port() for name in ("http", "rpc", "serf")}
        self.address, self._env = f"http://127.0.0.1:{ports['http']}", machine.env
        settings = {
            "bind_addr": "127.0.0.1",
            "ports": ports,
            "disable_update_check": True,
            "consul": {"auto_advertise": False, "server_auto_join": False, "client_auto_join": False},
            "client": {
                "cpu_total_compute": 8000,
                "memory_total_mb": 8192,
                "options": {"fingerprint.denylist": CLOUDS, "driver.allowlist": "raw_exec"},
            },
        }
        (config := machine.root / "nomad.json").write_text(json.dumps(settings))
        command = [pinned.program("nomad"), "agent", "-dev", "-config", config, "-data-dir", machine.root / "nomad"]
        with (machine.root / "nomad.out").open("wb") as log:
            self.process = subprocess.Popen(command, env=self._env, stdout=log, stderr=log)
        wait_for(lambda: self.process.poll() or "ready" in self.run("node", "status", check=False), "Nomad to start")
        assert self.process.poll() is None, machine.output()[-2000:]

    def run(self, *args, check=True):
        env = self._env | {"NOMAD_ADDR": self.address}
        done = subprocess.run([pinned.program("nomad"), *args], env=env, capture_output=True, text=True)
        assert not check or done.returncode == 0, done.stderr
        return done.stdout

    def register(self, program=SCRIPTS / "truss-node"):
        self.run("job", "run", f"-var=truss_node={program}", f"-var=env={json.dumps(self._env)}", JOB_FILE)

    def live_jobs(self):
        jobs = httpx2.get(f"{self.address}/v1/jobs", trust_env=False).json()
        return [job["ID"] for job in jobs if job["ParentID"] and job["Status"] != "dead"]


@contextmanager
def running_nomad(folder):
    machine = Stack(folder.resolve())
    nomad = Nomad(machine)
    try:
        yield nomad
    finally:
        for job in nomad.live_jobs():
            nomad.run("job", "stop", job)
        nomad.process.terminate()
        nomad.process.wait()
        print(machine.output()[-3000:])
