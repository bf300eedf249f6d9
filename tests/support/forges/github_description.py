"""GitHub's own descriptions of its APIs, to which the fake and all that Truss asks of it are held."""

import functools
import json
import re

import graphql
from jsonschema import Draft4Validator, validators

from tests.support import pinned

# The oldest Enterprise Server that GitHub describes.
OLDEST_SERVER = "ghes-3.17.json"
_FILLERS = {"integer": 0, "number": 0, "boolean": False, "array": []}
_STRINGS = {"date-time": "2026-01-01T00:00:00Z"}


def _type_or_null(validator, types, instance, schema):
    if instance is not None or not schema.get("nullable"):
        yield from Draft4Validator.VALIDATORS["type"](validator, types, instance, schema)


def _enum_or_null(validator, values, instance, schema):
    if instance is not None or not schema.get("nullable"):
        yield from Draft4Validator.VALIDATORS["enum"](validator, values, instance, schema)


_Validator = validators.extend(Draft4Validator, {"type": _type_or_null, "enum": _enum_or_null})


@functools.cache
def graphql_schema():
    text = pinned.program("github-graphql").read_text()
    return graphql.build_schema(text, assume_valid=True, no_location=True)


@functools.cache
def rest_description(file="api.github.com.json"):
    return Description(json.loads(pinned.program("github-rest").with_name(file).read_bytes()))


class Description:
    """Its methods raise for whatever it does not describe."""

    def __init__(self, document):
        self._document = document
        self._validator = _Validator({"components": document["components"]})

    def check_request(self, method, template, query, body):
        operation = self._document["paths"][template][method.lower()]
        assert not operation.get("deprecated"), f"{method} {template} is deprecated"
        described = map(self._resolve, operation.get("parameters", ()))
        parameters = {each["name"]: self._resolve(each["schema"]) for each in described if each["in"] == "query"}
        for name, text in query.items():
            schema = parameters[name]
            self._validate(json.loads(text) if schema["type"] in ("integer", "boolean") else text, schema)
        if body is not None:
            schema = operation["requestBody"]["content"]["application/json"]["schema"]
            assert body.keys() <= schema["properties"].keys(), f"{method} {template} does not take all of {list(body)}"
            self._validate(body, schema)

    def whole_reply(self, method, template, status, part):
        """`part`, with made-up values for whatever else a reply must have."""
        response = self._resolve(self._document["paths"][template][method.lower()]["responses"][str(status)])
        schema = response["content"]["application/json"]["schema"]
        whole = self._complete(part, schema)
        self._validate(whole, schema)
        return whole

    def _validate(self, value, schema):
        self._validator.evolve(schema=schema).validate(value)

    def _resolve(self, part):
        while "$ref" in part:
            part = functools.reduce(dict.__getitem__, part["$ref"].split("/")[1:], self._document)
        return part

    def _complete(self, value, schema):
        """Where a schema is one of several, the value must be whole already."""
        schema = self._resolve(schema)
        if isinstance(value, list):
            return [self._complete(item, schema["items"]) for item in value]
        if not isinstance(value, dict) or "properties" not in schema:
            return value
        properties = schema["properties"]
        given = {name: self._complete(each, properties[name]) for name, each in value.items()}
        return {
            name: self._filler(properties[name]) for name in schema.get("required", ()) if name not in given
        } | given

    def _filler(self, schema):
        schema = self._resolve(schema)
        if schema.get("nullable"):
            return None
        if "enum" in schema:
            return schema["enum"][0]
        if schema["type"] == "object":
            return self._complete({}, schema)
        return _STRINGS.get(schema.get("format"), "") if schema["type"] == "string" else _FILLERS[schema["type"]]


def pattern_of(template):
    return re.compile(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", template))
