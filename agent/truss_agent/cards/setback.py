from truss_api.v1 import task_job_pb2 as pb


class Setback(Exception):
    """Ends a job. Its kind tells the hub what can be done about it."""

    def __init__(self, kind: pb.Setback.ValueType, message: str) -> None:
        super().__init__(message)
        self.kind = kind
