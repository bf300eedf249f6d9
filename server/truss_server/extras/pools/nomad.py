"""Nomad, through its HTTP API: each runner is a dispatch of one parameterized batch job."""

import base64
import functools
import logging
import os
import ssl
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import httpx2

from truss_api.credentials import hash_secret
from truss_api.errors import Reason, TrussError
from truss_api.v1.pool_pb2 import NomadPool
from truss_api.wording import plural
from truss_server.extras.pools.scheduler import JobStatus

logging.getLogger("httpx2").setLevel(logging.WARNING)

_SECONDS = 10
_LIVE = ("pending", "running")


class Nomad:
    title = "Nomad"

    def __init__(self, pool: NomadPool) -> None:
        self._pool = pool

    async def check(self) -> None:
        job = await self._call("GET", self._pool.job)
        if job is None:
            raise TrussError(Reason.NOT_FOUND, f"Nomad has no job {self._pool.job!r}. Run the manual's job file first.")
        if job.get("Type") != "batch" or (job.get("ParameterizedJob") or {}).get("Payload") in (None, "forbidden"):
            raise TrussError(
                Reason.INVALID, f"{self._pool.job} must be a parameterized batch job that takes a payload."
            )

    async def start(self, code: str) -> str:
        body = {"Payload": base64.b64encode(code.encode()).decode()}
        made = await self._call("POST", self._pool.job, "/dispatch", body, idempotency_token=hash_secret(code))
        if made is None:
            raise TrussError(Reason.NOT_FOUND, f"Nomad has no job {self._pool.job!r}.")
        return str(made["DispatchedJobID"])

    async def status(self, job_id: str) -> JobStatus:
        if (job := await self._call("GET", job_id)) is None:
            return JobStatus(True, "the job was purged", 0)
        allocations = sorted(
            await self._call("GET", job_id, "/allocations") or (), key=lambda each: each["CreateIndex"]
        )
        tasks = [task for each in allocations for task in (each.get("TaskStates") or {}).values()]
        starts = sum(event["Type"] == "Started" for task in tasks for event in task.get("Events") or ())
        if job.get("Stop"):
            return JobStatus(True, "the job was stopped", starts)
        if not allocations:
            evaluations = await self._call("GET", job_id, "/evaluations") or ()
            failures = (metric for each in evaluations for metric in (each.get("FailedTGAllocs") or {}).values())
            return JobStatus(False, next((", ".join(_unplaced(metric)) for metric in failures), ""), 0)
        live = [each for each in allocations if each["ClientStatus"] in _LIVE]
        return JobStatus(not live, _story((live or allocations)[0]), starts)

    async def stop(self, job_id: str) -> None:
        job = await self._call("GET", job_id)
        if job and job["Status"] != "dead":
            await self._call("DELETE", job_id)

    async def _call(self, method: str, job_id: str, path: str = "", body: object = None, **query: str) -> Any:
        """None for what Nomad does not know."""
        pool, variable = self._pool, self._pool.token_env
        if variable and not os.environ.get(variable):
            raise TrussError(Reason.INVALID, f"{variable} is not set in the hub's environment. Set it, and restart.")
        headers = {"x-nomad-token": os.environ[variable].strip()} if variable else {}
        url = f"{pool.address.rstrip('/')}/v1/job/{quote(job_id, safe='')}{path}"
        try:
            async with httpx2.AsyncClient(verify=_trust(pool.ca_file), trust_env=False, timeout=_SECONDS) as client:
                query |= {"namespace": pool.namespace} if pool.namespace else {}
                response = await client.request(method, url, params=query, json=body, headers=headers)
            if response.status_code == 404:
                return None
            if response.is_error:
                passing = response.status_code in (429, 502, 503, 504) or "leader" in response.text
                why = f"Nomad refused with {response.status_code}: {response.text[:300].strip()}"
                raise TrussError(Reason.TIMED_OUT if passing else Reason.NOT_DELIVERED, why)
            return response.json()
        except (httpx2.InvalidURL, httpx2.UnsupportedProtocol, ValueError) as error:
            raise TrussError(Reason.INVALID, f"{pool.address!r} is not the URL of Nomad's API.") from error
        except (httpx2.HTTPError, OSError) as error:
            why = f"Nomad at {pool.address} cannot be reached: {error or type(error).__name__}."
            raise TrussError(Reason.TIMED_OUT, why) from error


@functools.cache
def _trust(ca_file: str) -> ssl.SSLContext:
    return ssl.create_default_context(cafile=ca_file or None)


def _story(allocation: dict[str, Any]) -> str:
    events = [event for task in (allocation.get("TaskStates") or {}).values() for event in task.get("Events") or ()]
    telling = [each for each in events if each["Type"] in ("Terminated", "Driver Failure", "Setup Failure", "Killing")]
    last = next((each for each in reversed(telling) if each["Type"] != "Killing"), (telling or events or [{}])[-1])
    return f"{allocation['ClientStatus']}, {last.get('DisplayMessage') or allocation.get('ClientDescription')}"


def _unplaced(metric: dict[str, Any]) -> Iterator[str]:
    if not metric.get("NodesEvaluated"):
        yield "no node is available"
    for name, count in (metric.get("ConstraintFiltered") or {}).items():
        yield f"{name} rules out {plural(count, 'node')}"
    for name, count in (metric.get("DimensionExhausted") or {}).items():
        yield f"{name} is exhausted on {plural(count, 'node')}"
