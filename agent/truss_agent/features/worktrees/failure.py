from truss_link import job_pb2 as pb


class JobFailed(Exception):
    """Ends a job. Its cause tells the hub what can be done about it."""

    def __init__(self, cause: pb.Cause.ValueType, message: str) -> None:
        super().__init__(message)
        self.cause = cause
