import contextlib

import grpc
import pytest

from truss_api.errors import TrussError


@contextlib.contextmanager
def refused(reason, saying=""):
    """The block must fail with this named error, from a call or from a stream."""
    with pytest.raises((TrussError, grpc.RpcError)) as caught:
        yield
    error = caught.value if isinstance(caught.value, TrussError) else TrussError.from_rpc(caught.value)
    assert error.reason == reason, error.message
    assert saying in error.message
