"""Every refusal has a name that programs can rely on, a gRPC status, and a sentence for a person."""

from __future__ import annotations

from collections.abc import Iterable
from enum import StrEnum
from typing import Self, cast

import grpc
from grpc import StatusCode

ERROR_TRAILER = "truss-error"


class Reason(StrEnum):
    code: StatusCode

    def __new__(cls, name: str, code: StatusCode = StatusCode.UNKNOWN) -> Self:
        member = str.__new__(cls, name)
        member._value_ = name
        member.code = code
        return member

    BAD_TOKEN = "BAD_TOKEN", StatusCode.UNAUTHENTICATED
    BAD_LOGIN_CODE = "BAD_LOGIN_CODE", StatusCode.UNAUTHENTICATED
    BAD_JOIN_CODE = "BAD_JOIN_CODE", StatusCode.UNAUTHENTICATED
    JOIN_CODE_USED = "JOIN_CODE_USED", StatusCode.UNAUTHENTICATED
    JOIN_CODE_EXPIRED = "JOIN_CODE_EXPIRED", StatusCode.UNAUTHENTICATED
    JOIN_CODE_REVOKED = "JOIN_CODE_REVOKED", StatusCode.UNAUTHENTICATED
    BAD_CERTIFICATE = "BAD_CERTIFICATE", StatusCode.FAILED_PRECONDITION
    FORBIDDEN = "FORBIDDEN", StatusCode.PERMISSION_DENIED

    INVALID = "INVALID", StatusCode.INVALID_ARGUMENT
    AMBIGUOUS_ID = "AMBIGUOUS_ID", StatusCode.INVALID_ARGUMENT
    TOO_LARGE = "TOO_LARGE", StatusCode.INVALID_ARGUMENT
    OPTION_NOT_OFFERED = "OPTION_NOT_OFFERED", StatusCode.INVALID_ARGUMENT
    OPTION_NEEDED = "OPTION_NEEDED", StatusCode.INVALID_ARGUMENT
    BAD_MANIFEST = "BAD_MANIFEST", StatusCode.INVALID_ARGUMENT
    OUTSIDE_PROJECT = "OUTSIDE_PROJECT", StatusCode.INVALID_ARGUMENT

    NOT_FOUND = "NOT_FOUND", StatusCode.NOT_FOUND
    FOLDER_NOT_FOUND = "FOLDER_NOT_FOUND", StatusCode.NOT_FOUND
    UNKNOWN_HARNESS = "UNKNOWN_HARNESS", StatusCode.NOT_FOUND

    HARNESS_UNAVAILABLE = "HARNESS_UNAVAILABLE", StatusCode.FAILED_PRECONDITION
    HOST_OFFLINE = "HOST_OFFLINE", StatusCode.FAILED_PRECONDITION
    HOST_REMOVED = "HOST_REMOVED", StatusCode.FAILED_PRECONDITION
    APPROVAL_CLOSED = "APPROVAL_CLOSED", StatusCode.FAILED_PRECONDITION
    TURN_STARTED = "TURN_STARTED", StatusCode.FAILED_PRECONDITION
    UNSUPPORTED = "UNSUPPORTED", StatusCode.FAILED_PRECONDITION
    VERSION_MISMATCH = "VERSION_MISMATCH", StatusCode.UNIMPLEMENTED
    ALREADY_RUNNING = "ALREADY_RUNNING", StatusCode.ALREADY_EXISTS
    PORT_TAKEN = "PORT_TAKEN", StatusCode.FAILED_PRECONDITION
    BAD_STATE_FILE = "BAD_STATE_FILE", StatusCode.FAILED_PRECONDITION
    NAME_TAKEN = "NAME_TAKEN", StatusCode.ALREADY_EXISTS
    BUSY = "BUSY", StatusCode.FAILED_PRECONDITION
    FILE_CHANGED = "FILE_CHANGED", StatusCode.FAILED_PRECONDITION
    CHANGED_MEANWHILE = "CHANGED_MEANWHILE", StatusCode.FAILED_PRECONDITION
    FILE_EXISTS = "FILE_EXISTS", StatusCode.ALREADY_EXISTS
    FILE_FAILED = "FILE_FAILED", StatusCode.FAILED_PRECONDITION
    NOT_A_REPOSITORY = "NOT_A_REPOSITORY", StatusCode.FAILED_PRECONDITION
    GIT_FAILED = "GIT_FAILED", StatusCode.FAILED_PRECONDITION
    CONFLICT_MARKERS = "CONFLICT_MARKERS", StatusCode.FAILED_PRECONDITION
    MOVE_REFUSED = "MOVE_REFUSED", StatusCode.FAILED_PRECONDITION
    LEASE_LOST = "LEASE_LOST", StatusCode.FAILED_PRECONDITION
    BRANCH_MOVED = "BRANCH_MOVED", StatusCode.FAILED_PRECONDITION
    NO_CHECKS = "NO_CHECKS", StatusCode.FAILED_PRECONDITION
    WORK_AT_RISK = "WORK_AT_RISK", StatusCode.FAILED_PRECONDITION
    PREVIEW_UNAVAILABLE = "PREVIEW_UNAVAILABLE", StatusCode.FAILED_PRECONDITION
    SANDBOX_UNAVAILABLE = "SANDBOX_UNAVAILABLE", StatusCode.FAILED_PRECONDITION
    NO_FORGE = "NO_FORGE", StatusCode.FAILED_PRECONDITION
    FORGE_LOGIN = "FORGE_LOGIN", StatusCode.FAILED_PRECONDITION
    FORGE_UNREACHABLE = "FORGE_UNREACHABLE", StatusCode.FAILED_PRECONDITION
    FORGE_REFUSED = "FORGE_REFUSED", StatusCode.FAILED_PRECONDITION

    RATE_LIMITED = "RATE_LIMITED", StatusCode.RESOURCE_EXHAUSTED
    NOT_DELIVERED = "NOT_DELIVERED", StatusCode.FAILED_PRECONDITION
    PLUGIN_FAILED = "PLUGIN_FAILED", StatusCode.FAILED_PRECONDITION
    DISK_FULL = "DISK_FULL", StatusCode.RESOURCE_EXHAUSTED
    TIMED_OUT = "TIMED_OUT", StatusCode.DEADLINE_EXCEEDED
    # The only reason that is worth retrying unchanged.
    HUB_UNREACHABLE = "HUB_UNREACHABLE", StatusCode.UNAVAILABLE
    INTERNAL = "INTERNAL", StatusCode.INTERNAL


# What a status means when it comes from gRPC itself, with no name attached.
_UNNAMED = {
    StatusCode.UNAVAILABLE: Reason.HUB_UNREACHABLE,
    StatusCode.CANCELLED: Reason.HUB_UNREACHABLE,
    StatusCode.DEADLINE_EXCEEDED: Reason.TIMED_OUT,
    StatusCode.RESOURCE_EXHAUSTED: Reason.TOO_LARGE,
    StatusCode.UNIMPLEMENTED: Reason.VERSION_MISMATCH,
}


class TrussError(Exception):
    """A failure whose message can be shown as it is: it names the cause and, where it can, what to do."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message

    @classmethod
    def named(cls, name: str, message: str, fallback: Reason = Reason.INTERNAL) -> TrussError:
        """For a name off the wire, which a newer peer may have added."""
        return cls(Reason.__members__.get(name, fallback), message)

    @classmethod
    def from_rpc(cls, error: grpc.RpcError) -> TrussError:
        trailers = dict(cast("Iterable[tuple[str, str]]", error.trailing_metadata() or ()))
        fallback = _UNNAMED.get(error.code(), Reason.INTERNAL)
        return cls.named(trailers.get(ERROR_TRAILER, ""), error.details() or error.code().name, fallback)
