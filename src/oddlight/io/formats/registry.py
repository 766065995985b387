"""Avro schemas by id, from a folder or from a Confluent schema registry."""

import os
import re
from pathlib import Path

from oddlight.errors import OddlightError

REGISTRY_TIMEOUT = 10.0  # seconds


class RegistryError(OddlightError):
    """The registry gave no schema, through no fault of the message that needs one."""


class RegistryUnavailable(RegistryError):
    """The registry is down or busy, so that asking again later may succeed."""


class SchemaSource:
    """Where the schemas of Kafka wire messages are.

    Parameters
    ----------
    place : str, Path or None
        A folder, or the address of a registry, with any user and password in it. The default is
        the environment variable `ODDLIGHT_SCHEMAS`.

    Raises
    ------
    OddlightError
        If the folder does not exist.
    """

    def __init__(self, place: str | Path | None):
        self._place = str(place or os.environ.get("ODDLIGHT_SCHEMAS", ""))
        self._is_registry = bool(re.match(r"https?://", self._place))
        if self._place and not self._is_registry and not Path(self._place).is_dir():
            raise OddlightError(f"{self._place}: no such folder of schemas")
        self._known: dict[int, bytes] = {}

    def text(self, schema_id: int) -> bytes:
        """The JSON of a schema, which is looked up once.

        Raises
        ------
        RegistryError
            If the registry fails or refuses.
        OddlightError
            If there is no such schema.
        """
        if schema_id not in self._known:
            if not self._place:
                raise OddlightError(
                    f"the message needs schema id {schema_id}; give a folder of schemas or a "
                    "registry with --schemas or ODDLIGHT_SCHEMAS"
                )
            find = _from_registry if self._is_registry else _from_folder
            self._known[schema_id] = find(self._place, schema_id).encode()
        return self._known[schema_id]


def _from_folder(folder: str, schema_id: int) -> str:
    """`ID.avsc`, or the layout of Rubin's alert packet, where id 1102 is version 11.2."""
    from fastavro.schema import load_schema, to_parsing_canonical_form

    major, minor = divmod(schema_id, 100)
    for pattern in (f"{schema_id}.avsc", f"{schema_id}.json", f"*v{major}_{minor}.alert.avsc"):
        for path in sorted(Path(folder).rglob(pattern)):
            if path.suffix == ".json":
                return path.read_text(encoding="utf-8")
            return to_parsing_canonical_form(load_schema(str(path)))  # with the files it names
    raise OddlightError(f"schema id {schema_id} is not in {folder}")


def _from_registry(address: str, schema_id: int) -> str:
    import httpx

    registry = f"the registry {re.sub(r'//[^/]*@', '//', address)}"  # without the password
    try:
        reply = httpx.get(
            f"{address.rstrip('/')}/schemas/ids/{schema_id}", timeout=REGISTRY_TIMEOUT
        )
    except httpx.InvalidURL:
        raise RegistryError(f"{registry} is not a valid address") from None
    except httpx.HTTPError as error:
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            raise RegistryError(
                f"{registry} has a certificate that is not trusted; see SSL_CERT_FILE"
            ) from None
        raise RegistryUnavailable(f"{registry} gave no schema ({type(error).__name__})") from None
    status = reply.status_code
    if status == httpx.codes.NOT_FOUND:
        raise OddlightError(f"schema id {schema_id} is not in {registry}")
    if reply.is_server_error or status in (408, 429):  # a time-out, or too many requests
        raise RegistryUnavailable(f"{registry} gave no schema ({status})")
    if status in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
        raise RegistryError(
            f"{registry} refused the credentials ({status}); give them in its address, as in "
            "ODDLIGHT_SCHEMAS=https://USER:PASSWORD@HOST"
        )
    try:
        return str(reply.raise_for_status().json()["schema"])
    except (httpx.HTTPError, ValueError, LookupError, TypeError):
        raise RegistryError(f"{registry} answered {status} with no schema; check it") from None
