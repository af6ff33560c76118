"""How the service's keys are made, kept and revoked."""

import hashlib
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import fields

from graphmem.access import Key
from graphmem.documents import DEFAULT_SPACE, Request, label, parse
from graphmem.errors import Conflict, InvalidInput, NotFound
from graphmem.filters import Conditions, Where, has_operators, values_of
from graphmem.spaces import Space, Spaces, now
from graphmem.state.base import ALL, ONLY
from graphmem.state.service import SYSTEM, KeysRequired, StoredKey

PREFIX = "gm_"
ID_LENGTH = 12


class KeyFilter(Request):
    where: Conditions


class Keys:
    """Nothing is cached, so every process sees a new or revoked key at once."""

    def __init__(self, spaces: Spaces) -> None:
        self._space = Space(SYSTEM, spaces)

    def create(
        self,
        spaces: Sequence[str],
        also: Sequence[str],
        read_only: bool,
        admin: bool,
        name: str,
        where: Where,
    ) -> str:
        """Returns its secret. A key that is given no space at all is for the default one."""
        if admin and (spaces or also or read_only or where):
            raise InvalidInput("An admin key reads and writes every space, so it takes no limits.")
        own = spaces or (() if admin or also else (DEFAULT_SPACE,))
        write, read = ((), [*own, *also]) if read_only else (own, also)
        secret = PREFIX + secrets.token_hex(32)
        key = StoredKey(
            id=_digest(secret)[:ID_LENGTH],
            digest=_digest(secret),
            name=name and label(name, "The name of a key"),
            write=_names(write),
            read=_names(read),
            admin=admin,
            created_at=now(),
            where=_normalised(where),
        )
        with self._space.writing(create=True) as edit:
            edit.set(key)
            edit.set(KeysRequired(id=ONLY))
        return secret

    def find(self, secret: str) -> Key | None:
        digest = _digest(secret)
        stored = self._space.rows.one(StoredKey, digest[:ID_LENGTH])
        return _public(stored) if stored and secrets.compare_digest(stored.digest, digest) else None

    def exist(self) -> bool:
        return self._space.rows.count(StoredKey) > 0

    def are_required(self) -> bool:
        return self._space.rows.one(KeysRequired, ONLY) is not None

    def all(self) -> list[Key]:
        keys = map(_public, self._space.rows.members(StoredKey, [ALL]))
        return sorted(keys, key=lambda key: key.created_at)

    def revoke(self, id_or_secret: str) -> None:
        given = label(id_or_secret, "A key")
        id = _digest(given)[:ID_LENGTH] if given.startswith(PREFIX) else given
        if not self._space.rows.one(StoredKey, id):
            raise NotFound("There is no such key: `graphmem keys list` shows their ids.")
        with self._space.writing() as edit:
            edit.delete(StoredKey, [id])

    def stop_requiring(self) -> None:
        if self.are_required():
            with self._space.writing() as edit:
                if edit.rows.count(StoredKey):
                    raise Conflict("The store still has keys: revoke them first.")
                edit.delete(KeysRequired, [ONLY])


def _public(stored: StoredKey) -> Key:
    return Key(**{field.name: getattr(stored, field.name) for field in fields(Key)})


def _normalised(where: Where) -> dict[str, list[str]]:
    """One form for each filter, since keys with the same filter share their conversations."""
    given = parse(KeyFilter, {"where": dict(where)}).where
    if any(map(has_operators, given.values())):  # what it writes must be given such a value
        raise InvalidInput("A key's filter takes values and lists of them, but no operators.")
    if [] in given.values():
        raise InvalidInput("Each field of a key's filter needs at least one value.")
    return {field: sorted(values_of(value)) for field, value in given.items()}


def _digest(secret: str) -> str:
    """A secret is 256 random bits, so a fast hash is as safe as a slow one."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _names(spaces: Iterable[str]) -> list[str]:
    return sorted({label(space, "The name of a space") for space in spaces})
