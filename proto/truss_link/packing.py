"""Each request of a conversation repeats the last, so it is stored as a change to that one."""

import copy

import zstandard

from truss_api.v1.call_pb2 import Exchange
from truss_link.node_pb2 import PackedExchange


def common_prefix(first: bytes | str, second: bytes | str) -> int:
    """By halves, so that the comparing is done in C."""
    low, high = 0, min(len(first), len(second))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if first[low:middle] == second[low:middle] else (low, middle - 1)
    return low


def shared_ends(first: bytes, second: bytes) -> tuple[int, int]:
    """How many bytes both begin with, and how many of the rest both end with."""
    prefix = common_prefix(first, second)
    return prefix, common_prefix(first[prefix:][::-1], second[prefix:][::-1])


def pack(exchange: Exchange, base: bytes) -> PackedExchange:
    body, rest = exchange.request_body, copy.copy(exchange)
    rest.ClearField("request_body")
    prefix, suffix = shared_ends(body, base)
    compressor = zstandard.ZstdCompressor(level=6, dict_data=_dictionary(base, prefix, suffix))
    middle = compressor.compress(body[prefix : len(body) - suffix])
    return PackedExchange(
        prefix=prefix, suffix=suffix, middle=middle, rest=zstandard.compress(rest.SerializeToString())
    )


def request_body(packed: PackedExchange, base: bytes) -> bytes:
    decompressor = zstandard.ZstdDecompressor(dict_data=_dictionary(base, packed.prefix, packed.suffix))
    return base[: packed.prefix] + decompressor.decompress(packed.middle) + base[len(base) - packed.suffix :]


def unpack(packed: PackedExchange, base: bytes) -> Exchange:
    exchange = Exchange.FromString(zstandard.decompress(packed.rest))
    exchange.request_body = request_body(packed, base)
    return exchange


def _dictionary(base: bytes, prefix: int, suffix: int) -> zstandard.ZstdCompressionDict:
    return zstandard.ZstdCompressionDict(base[prefix : len(base) - suffix], zstandard.DICT_TYPE_RAWCONTENT)
